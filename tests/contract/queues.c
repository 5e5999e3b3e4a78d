/* The device protects none of its queues, and has few endpoints. */
#include <sched.h>

#include "support/suite.h"

static void run_on_many_connections(struct traffic traffic)
{
	enum { CONNECTIONS = 4 };
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct stream streams[2 * CONNECTIONS];

	for (int i = 0; i < LENGTH(streams); i += 2) {
		struct link link = link_connect(&sender, &receiver);

		traffic.seed = i;
		streams[i] = stream_open(&link.tx, traffic);
		streams[i + 1] = stream_open(&link.rx, traffic);
	}
	streams_finish(LENGTH(streams), streams);
	for (int i = 0; i < LENGTH(streams); i++) {
		stream_close(&streams[i]);
		CHECK_OK(net_close_comm(&streams[i].buffer.end));
	}
	net_close(&sender);
	net_close(&receiver);
}

TEST_CASE(striped_bursts_get_through_a_tiny_send_queue, ON_RIG)
{
	setting("SOFTEFA_SQ_DEPTH", "8");
	setting("SOFTEFA_DELAY_US", "100");
	setting("WEFT_STRIPE_MIN", "4096");
	run_on_many_connections(
		(struct traffic){ .receives = 64, .window = MAX_REQUESTS, .max_size = 128 * KIB });
}

TEST_CASE(post_refused_at_any_position_loses_nothing, ON_EFA_DIRECT)
{
	struct traffic traffic = { .receives = 4, .max_size = 64 * KIB, .group = 2 };
	int position = 0;

	setting("WEFT_STRIPE_MIN", "4096");

	struct link link = link_open(NEWEST_VERSION);
	for (; rig_count("faults_fired") == position; position++) {
		rig_inject("post_send:errno=ENOMEM:count=1:after=%d", position);
		traffic_run(&link, traffic);
	}
	CHECK_INT(position, >, traffic.receives * traffic.group);
	link_close(&link);
}

static void outrun_the_receive_queue(void)
{
	setting("SOFTEFA_RQ_DEPTH", "64");
	run_on_many_connections((struct traffic){ .receives = 200,
						  .window = MAX_REQUESTS,
						  .min_size = 8 * KIB,
						  .max_size = 10 * KIB });
}

TEST_CASE(more_messages_arrive_than_the_receive_queue_holds, ON_RIG)
{
	outrun_the_receive_queue();
}

TEST_CASE(immediates_may_consume_posted_receives, ON_RIG | IN_WRITE)
{
	setting("FI_EFA_USE_UNSOLICITED_WRITE_RECV", "0");
	outrun_the_receive_queue();
}

enum { SENDERS = 24 };

static void flood(const struct peer *other, bool sends)
{
	struct traffic traffic = {
		.receives = 2 * MAX_REQUESTS,
		.window = MAX_REQUESTS,
		.group = setup_has(IN_WRITE) ? 2 : 1,
		.max_size = 12 * KIB,
	};
	struct net net = net_open(NEWEST_VERSION);
	struct stream streams[SENDERS];

	for (int i = 0; i < SENDERS; i++) {
		struct end end = sends ? peer_connect(other, &net) : peer_accept(other, &net);

		traffic.seed = i;
		streams[i] = stream_open(&end, traffic);
	}
	for (struct period period = moment(); !sends && period_lasts(period);)
		streams_step(SENDERS, streams);
	peer_meet(other);
	if (sends) {
		peer_pause(other);
		for (struct period period = period_of(300); period_lasts(period);)
			streams_step(SENDERS, streams);
		peer_resume(other);
	}
	for (int i = 0; i < SENDERS; i++) {
		while (streams[i].finished < streams[i].total) {
			if (sends)
				peer_resume(other);
			streams_step(SENDERS, streams);
		}
	}
	for (int i = 0; i < SENDERS; i++) {
		stream_close(&streams[i]);
		CHECK_OK(net_close_comm(&streams[i].buffer.end));
	}
	net_close(&net);
}

static void receive_flood(const struct peer *parent)
{
	flood(parent, false);
}

static void flood_a_stopped_receiver(void)
{
	struct peer peer = peer_start(receive_flood);

	flood(&peer, true);
	peer_join(&peer);
}

TEST_CASE(stopped_receiver_is_waited_for, ANYWHERE)
{
	setting("SOFTEFA_TIMEOUT_MS", "50");
	flood_a_stopped_receiver();
}

/* An overrun counts as a misuse. */
TEST_CASE(immediates_never_overrun_a_small_completion_queue, ON_EFA_DIRECT)
{
	setting("SOFTEFA_MAX_CQE", "512");
	setting("WEFT_STRIPE_MIN", "1024");
	flood_a_stopped_receiver();
}

TEST_CASE(running_out_of_endpoints_with_no_lane_to_share_gives_a_clear_error, ON_RIG)
{
	struct net net = net_open(NEWEST_VERSION);
	char handle[HANDLE_BYTES];
	void *listener;

	rig_inject("create_qp:errno=ENOMEM");
	CHECK_INT(net_listen(&net, 0, handle, &listener), ==, RESULT_SYSTEM);
	CHECK_INT(log_take_warnings_like("*run out*WEFT_MAX_LANES*"), ==, 1);
	rig_inject("clear");

	struct link link = link_connect(&net, &net);
	link_check(link);
	link_disconnect(&link);
	net_close(&net);
}

static void check_communicators_share(const char *failover)
{
	struct link links[10];

	setting("WEFT_FAILOVER", failover);
	setting("SOFTEFA_MAX_QP", "7");
	for (int i = 0; i < LENGTH(links); i++)
		links[i] = link_open(NEWEST_VERSION);
	CHECK(log_has_info("shares another's endpoints"));
	for (int i = 0; i < LENGTH(links); i++) {
		link_check(links[i]);
		link_close(&links[i]);
	}
}

TEST_CASE(communicators_share_a_lane_once_the_nic_has_no_endpoints_left, ON_RIG)
{
	check_communicators_share("0");
}

/* Rather than go on without that NIC. */
TEST_CASE(communicators_with_failover_share_a_lane_too, ON_EFA_DIRECT)
{
	check_communicators_share("1");
}

/* A lane that an abort has left stale keys in is avoided, but is better than none. */
TEST_CASE(communicator_finds_a_lane_after_an_abort_on_the_only_one, ON_RIG)
{
	setting("SOFTEFA_MAX_QP", setup_has(IN_WRITE) ? "2" : "1");

	struct channel mate = channel_open(MEMORY_HOST, KIB),
		       aborted = channel_open(MEMORY_HOST, KIB);
	struct request recv = channel_recv(&aborted, KIB);

	request_post(&recv);
	channel_close(&aborted);

	struct link later = link_open(NEWEST_VERSION);
	link_check(later);
	link_close(&later);
	channel_transfer(&mate, KIB);
	channel_close(&mate);
}

TEST_CASE(communicators_beyond_the_lane_limit_share_endpoints, ON_RIG)
{
	struct link links[10];

	setting("SOFTEFA_MAX_QP", "4");
	setting("WEFT_MAX_LANES", "2");
	for (int i = 0; i < LENGTH(links); i++)
		links[i] = link_open(NEWEST_VERSION);
	for (int i = 0; i < LENGTH(links); i++) {
		link_check(links[i]);
		link_close(&links[i]);
	}
}

/* At the provider's default queue sizes it would be about 105 MiB. */
TEST_CASE(endpoint_of_fabric_efa_pins_little_memory, ON_EFA_FULL)
{
	struct link link = link_open(NEWEST_VERSION);

	link_check(link);
	CHECK_INT(rig_count("live_mr_bytes") / rig_count("live_qps"), <, 32 * MIB);
	link_close(&link);
}
