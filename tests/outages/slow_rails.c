/* A NIC that runs at a tenth of its rate is routed round, named once, and taken back. */
#include "outages/outages.h"

#define SLOW "*path* runs at about*"
#define FAST_AGAIN "*as fast as the others again*"

enum { RAIL = 1, SENDING_RANK = 0 };

static void start_on_slow_links(int ranks)
{
	setting("SOFTEFA_LINK_MBPS", "80");
	job_start((struct job_plan){ .ranks = ranks, .pause_ms = 1 });
}

/* Of the next messages, in percent. */
static int64_t measure_share(void)
{
	int64_t own = rank_count(SENDING_RANK, RAIL, "tx_bytes");
	int64_t all = rank_count(SENDING_RANK, ALL_NICS, "tx_bytes");

	flows_advance(12);
	return 100 * (rank_count(SENDING_RANK, RAIL, "tx_bytes") - own) /
	       (rank_count(SENDING_RANK, ALL_NICS, "tx_bytes") - all);
}

static void route_round(int weak_host)
{
	start_on_slow_links(2);
	flow_start(SENDING_RANK, 1, striped);
	rig_inject("weak:host=%d:nic=%d", weak_host, RAIL);
	CHECK(rank_await_line(SENDING_RANK, SLOW)->is_warning);
	CHECK_INT(measure_share(), <=, 100 / setup.rails / 3);

	rig_inject("strong:host=%d", weak_host);
	rank_await_line(SENDING_RANK, FAST_AGAIN);
	CHECK_INT(measure_share(), >=, 100 / setup.rails * 2 / 3);
	CHECK_INT(rank_lines(SENDING_RANK, SLOW), ==, 0);
	job_finish();
}

TEST_CASE(slow_nic_of_the_sender_is_routed_round_and_taken_back, ON_EFA_DIRECT | WITH_RAILS)
{
	route_round(0);
}

TEST_CASE(slow_nic_of_the_receiver_is_routed_round_and_taken_back, ON_EFA_DIRECT | WITH_RAILS)
{
	route_round(1);
}

TEST_CASE(slow_nic_is_routed_round_with_failover_too, FAILS_OVER)
{
	setting("WEFT_FAILOVER", "1");
	route_round(1);
}

/* The network's latency is most of a short stripe's time, and hides both a loss and a recovery. */
static void route_round_in_stream(size_t size)
{
	setting("SOFTEFA_DELAY_US", "2500");
	setting("SOFTEFA_LINK_MBPS", "400");
	job_start((struct job_plan){ .ranks = 2, .pause_ms = 1 });
	flow_start(SENDING_RANK, 1, (struct traffic){ .min_size = size, .max_size = size });
	rig_inject("weak:host=0:nic=%d", RAIL);
	rank_await_line(SENDING_RANK, SLOW);
	CHECK_INT(measure_share(), <=, 100 / setup.rails / 2);

	rig_inject("strong:host=0");
	rank_await_line(SENDING_RANK, FAST_AGAIN);
	CHECK_INT(measure_share(), >=, 100 / setup.rails * 2 / 3);
	job_finish();
}

TEST_CASE(slow_nic_is_found_and_taken_back_in_a_stream_of_128_kib, ON_EFA_DIRECT | WITH_RAILS)
{
	route_round_in_stream(128 * KIB);
}

TEST_CASE(slow_nic_is_found_and_taken_back_in_a_stream_of_512_kib, ON_EFA_DIRECT | WITH_RAILS)
{
	route_round_in_stream(512 * KIB);
}

/* Rank 1 has two senders and rank 0 two receivers, and some messages take only one or two rails. */
TEST_CASE(healthy_rails_under_uneven_load_are_not_named, ON_EFA_DIRECT | WITH_RAILS)
{
	const struct traffic lumpy = { .min_size = 8 * KIB, .max_size = MIB, .window = 3 };

	start_on_slow_links(3);
	flow_start(0, 1, striped);
	flow_start(0, 2, lumpy);
	flow_start(2, 1, lumpy);
	job_linger(6000);
	flows_advance(4);
	for (int rank = 0; rank < 3; rank++)
		CHECK_INT(rank_lines(rank, SLOW), ==, 0);
	CHECK_INT(measure_share(), >=, 100 / setup.rails / 2);
	job_finish();
}
