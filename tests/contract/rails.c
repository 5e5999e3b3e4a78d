/* How traffic spreads over a device's NICs. */
#include <stdlib.h>

#include "support/suite.h"

TEST_CASE(large_message_is_striped_evenly_over_all_rails, WITH_RAILS)
{
	struct channel channel = channel_open(setup_memory(), 4 * MIB);

	channel_transfer(&channel, 4 * MIB);
	for (int nic = 0; nic < setup.rails; nic++)
		CHECK_INT(rig_nic_count(nic, "tx_bytes"), >=, 4 * MIB / setup.rails - KIB);
	channel_close(&channel);
}

static int64_t count_pieces(struct channel *channel, size_t size)
{
	int64_t before = spy_get(SPY_PIECES);

	spy_watch(channel->source.data, size);
	channel_transfer(channel, size);
	return spy_get(SPY_PIECES) - before;
}

TEST_CASE(stripes_are_cut_at_multiples_of_128_bytes, WITH_RAILS)
{
	enum { STRIPE_MIN = 4096, EAGER_MAX = 8192 };
	uint64_t seed = 128;

	setting_number("WEFT_STRIPE_MIN", STRIPE_MIN);

	struct channel channel = channel_open(setup_memory(), MIB);
	for (int i = 0; i < 100; i++) {
		size_t size = EAGER_MAX + 1 + random_below(&seed, 2 * setup.rails * STRIPE_MIN);

		CHECK_INT(count_pieces(&channel, size), >=, 2);
	}
	CHECK_INT(spy_get(SPY_PIECES_OFF_128), ==, 0);
	channel_close(&channel);
}

TEST_CASE(no_stripe_is_smaller_than_the_minimum, WITH_RAILS)
{
	struct channel channel = channel_open(setup_memory(), 256 * KIB);

	CHECK_INT(count_pieces(&channel, 64 * KIB - 128), ==, 1);
	CHECK_INT(count_pieces(&channel, 64 * KIB), ==, 2);
	CHECK_INT(count_pieces(&channel, 256 * KIB), ==, setup.rails);
	channel_close(&channel);
}

/* Two connections of one communicator. The first has a long message out, on slow links. */
struct busy_lane {
	struct channel loaded, other;
	struct request send, recv;
};

static void load_lane(struct busy_lane *lane, size_t size, const char *link_mbps)
{
	setting("SOFTEFA_LINK_MBPS", link_mbps);
	lane->loaded = channel_open(MEMORY_HOST, size);
	lane->other = channel_on(link_connect(&lane->loaded.link.tx.net, &lane->loaded.link.rx.net),
				 MEMORY_HOST, MEMORY_HOST, 256 * KIB);
	lane->recv = channel_recv(&lane->loaded, size);
	lane->send = channel_send(&lane->loaded, size);
	request_post(&lane->recv);
	request_post(&lane->send);
}

static void abort_load(struct busy_lane *lane)
{
	channel_release(&lane->other);
	link_disconnect(&lane->other.link);
	channel_close(&lane->loaded);
}

TEST_CASE(messages_pass_by_a_rail_that_another_connection_has_loaded, ON_EFA_DIRECT | WITH_RAILS)
{
	struct busy_lane lane;
	int passed_by = 0;

	setting("WEFT_STRIPE_MIN", "1GiB");
	load_lane(&lane, 32 * MIB, "8");
	for (int i = 0; i < 3 * setup.rails; i++)
		channel_transfer(&lane.other, 9 * KIB);
	for (int nic = 0; nic < setup.rails; nic++)
		passed_by += rig_nic_count(nic, "writes_with_imm") <= 1;
	CHECK_INT(passed_by, ==, 1);
	abort_load(&lane);
}

TEST_CASE(stripes_grow_while_every_rail_is_busy, ON_EFA_DIRECT | WITH_RAILS)
{
	struct busy_lane lane;

	load_lane(&lane, (size_t)setup.rails * 8 * MIB, "4");
	CHECK_INT(count_pieces(&lane.other, 64 * KIB), ==, 1);
	abort_load(&lane);
}

/* Three rails against four or eight do not divide evenly. */
static int fewer_rails(void)
{
	return setup.rails > 3 ? 3 : 1;
}

static void use_rails(const struct peer *other, bool sends, int rails)
{
	static const struct traffic traffic = { .receives = 16, .min_size = MIB, .max_size = MIB };

	setting_number("WEFT_MAX_RAILS", rails);
	/* Only one end would use the tables for all rails, and the handshake refuses that. */
	setting_number("WEFT_TUNER", 0);

	struct net net = net_open(NEWEST_VERSION);
	struct end end = sends ? peer_connect(other, &net) : peer_accept(other, &net);

	stream_run(&end, traffic);
	for (int nic = 0; nic < setup.rails; nic++) {
		int64_t bytes = rig_nic_count(nic, sends ? "tx_bytes" : "rx_bytes");

		if (nic < rails)
			CHECK_INT(bytes, >=, traffic.receives * MIB / rails / 2);
		else
			CHECK_INT(bytes, ==, 0);
	}
	stream_run(&end, (struct traffic){ .receives = 50, .max_size = MIB / 4, .group = 2 });
	end_close(&end);
}

static void send_on_fewer_rails(const struct peer *parent)
{
	use_rails(parent, true, fewer_rails());
}

static void receive_on_fewer_rails(const struct peer *parent)
{
	use_rails(parent, false, fewer_rails());
}

TEST_CASE(receiver_uses_all_its_rails_with_a_sender_that_has_fewer, WITH_RAILS)
{
	struct peer peer = peer_start(send_on_fewer_rails);

	use_rails(&peer, false, setup.rails);
	peer_join(&peer);
}

TEST_CASE(sender_uses_all_its_rails_with_a_receiver_that_has_fewer, WITH_RAILS)
{
	struct peer peer = peer_start(receive_on_fewer_rails);

	use_rails(&peer, true, setup.rails);
	peer_join(&peer);
}

static const struct traffic both_ways = { .receives = 60, .max_size = MIB, .group = 2 };

static void exchange_with(const struct peer *peer, bool sends_first)
{
	struct net net = net_open(NEWEST_VERSION);

	for (int turn = 0; turn < 2; turn++) {
		struct end end = (turn ^ sends_first ? peer_connect : peer_accept)(peer, &net);

		stream_run(&end, both_ways);
		peer_meet(peer);
		CHECK_OK(net_close_comm(&end));
	}
	if (getenv("WEFT_EAGER_MAX"))
		CHECK_INT(rig_count("writes_with_imm"), ==, 0);
	CHECK_INT(rig_count("error_completions"), ==, 0);
	CHECK_INT(rig_count("writes"), >, 0);
	/* A CLOSE to an endpoint that has gone would count as an error at the other end. */
	peer_meet(peer);
	net_close(&net);
}

static void exchange_as_a_p5(const struct peer *parent)
{
	setting("FI_EFA_USE_UNSOLICITED_WRITE_RECV", "0");
	exchange_with(parent, false);
}

/* A p5en takes an immediate without a posted receive, and a p5 does not. */
static void mix_p5_and_p5en(void)
{
	setting("SOFTEFA_CAPS", "read,write,inorder128,unsolicited");

	struct peer peer = peer_start(exchange_as_a_p5);

	exchange_with(&peer, true);
	peer_join(&peer);
}

TEST_CASE(hosts_that_take_immediates_differently_do_without_them, ON_EFA_DIRECT)
{
	setting("WEFT_EAGER_MAX", "0");
	mix_p5_and_p5en();
}

/* The copy of an eager message has an immediate too, but that stays within one NIC. */
TEST_CASE(hosts_that_take_immediates_differently_send_eagerly, ON_EFA_DIRECT)
{
	mix_p5_and_p5en();
}
