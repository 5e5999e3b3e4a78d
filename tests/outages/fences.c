/* No write lands in a buffer that was handed back, and a fence harms nobody else. */
#include <unistd.h>

#include "outages/outages.h"

enum { RAIL = 1 };

/*
 * Returns a flow whose receives are advertised, and whose sender has not begun to fill them. That
 * sender waits for nothing, so it is a write that finds the next fault, and not a keepalive.
 */
static int advertise(int from, int to)
{
	int flow = flow_start(from, to, striped);
	int total = flow_drain(flow), adverts = job->ranks[to].sent[ADVERT];

	flow_order(flow, RECEIVER, ORDER_LIMIT, total + striped.window);
	AWAIT(job->ranks[to].sent[ADVERT] > adverts);
	job_linger(300);
	return flow;
}

static void check_nothing_lands_late(const char *rule, int host)
{
	start_with_silent_links();

	int flow = advertise(0, 1);
	rig_inject("%s:host=%d:nic=%d", rule, host, RAIL);
	flow_drain(flow);
	CHECK_INT(rank_lines(1, FENCED), ==, 1);

	flow_order(flow, RECEIVER, ORDER_SEAL, 0);
	int64_t refused = rank_count(0, RAIL, "error_completions");
	rig_inject("up:host=%d", host);
	AWAIT(rank_count(0, RAIL, "error_completions") > refused);
	job_linger(300);
	flow_order(flow, RECEIVER, ORDER_INSPECT, 0);

	flow_release(flow);
	await_data_on(1, RAIL);
	job_finish();
}

TEST_CASE(write_held_in_the_senders_nic_never_lands_late, FAILS_OVER)
{
	check_nothing_lands_late("hang", 0);
}

TEST_CASE(write_held_in_the_network_never_lands_late, FAILS_OVER)
{
	check_nothing_lands_late("down", 1);
}

/* A delay keeps rank 2's writes in flight, for the fence to cut. */
TEST_CASE(third_party_on_a_fenced_rail_loses_nothing_and_needs_no_fence, FAILS_OVER)
{
	setting("SOFTEFA_DELAY_US", "10000");
	start_with_failover(3);
	flow_start(2, 1, striped);

	int flow = advertise(0, 1);
	rig_inject("completion:host=0:nic=%d", RAIL);
	flow_release(flow);
	rank_await_line(1, FENCED);
	flows_advance(20);
	CHECK_INT(rank_count(2, RAIL, "error_completions"), >, 0);

	int64_t goal = rank_count(2, RAIL, "tx_bytes") + MIB;
	AWAIT(rank_count(2, RAIL, "tx_bytes") > goal);
	CHECK_INT(rank_lines(1, FENCED), ==, 0);
	CHECK_INT(rank_lines(2, PATH_DOWN), ==, 0);
	job_finish();
}

/* Rank 1's NIC carries its writes to rank 2 and those from rank 0. Rank 0 lacks nothing. */
static void check_ring(const char *rule)
{
	start_with_failover(3);
	for (int rank = 0; rank < 3; rank++)
		advertise(rank, (rank + 1) % 3);
	rig_inject("%s:host=1:nic=%d", rule, RAIL);
	for (int flow = 0; flow < 3; flow++)
		flow_release(flow);
	flows_advance(20);
	await_data_on(0, RAIL);
	CHECK_INT(rank_lines(0, FENCED), ==, 0);
	CHECK_INT(rank_lines(1, FENCED), ==, 1);
	CHECK_INT(rank_lines(2, FENCED), ==, 1);
	job_finish();
}

TEST_CASE(fence_does_not_spread_round_a_ring_from_a_link_that_is_down, FAILS_OVER)
{
	check_ring("down");
}

TEST_CASE(fence_does_not_spread_round_a_ring_from_a_hung_nic, FAILS_OVER)
{
	check_ring("hang");
}

static int need_fence_under(const char *rule)
{
	int flow = advertise(0, 1);

	rig_inject("%s:host=1:nic=%d,completion:host=0:nic=%d", rule, RAIL, RAIL);
	flow_release(flow);
	return flow;
}

static void check_fence_fails_under(const char *rule)
{
	start_with_failover(2);

	int flow = need_fence_under(rule);
	int finished = flow_end(flow, RECEIVER)->finished;

	check_fails_with(flow, RECEIVER, FENCE_FAILED);
	CHECK_INT(flow_await_error(flow, SENDER), ==, RESULT_REMOTE);
	CHECK_INT(flow_end(flow, RECEIVER)->finished, ==, finished);
	rig_inject("clear:host=1");
	rank_may_leak(1);
	rank_leave(1);
	for (int rank = 0; rank < 2; rank++)
		rank_take_warnings(rank, "*");
	job_finish();
}

TEST_CASE(fence_that_fails_gives_a_named_error, FAILS_OVER)
{
	check_fence_fails_under("destroy_qp");
}

TEST_CASE(fence_that_blocks_for_good_gives_a_named_error, FAILS_OVER)
{
	check_fence_fails_under("destroy_qp:block=45000");
}

TEST_CASE(fence_that_is_slow_is_waited_for, FAILS_OVER)
{
	start_with_failover(2);
	need_fence_under("destroy_qp:block=1000:count=1");
	flows_advance(10);
	CHECK_INT(rank_count(1, RAIL, "faults_fired"), ==, 1);
	job_finish();
}

TEST_CASE(target_that_cannot_be_opened_again_costs_only_its_rail, FAILS_OVER)
{
	start_with_failover(2);
	need_fence_under("create_qp");
	flows_advance(10);
	CHECK_INT(rank_count(1, RAIL, "faults_fired"), >, 0);
	rig_inject("clear:host=0,clear:host=1");
	flows_advance(10);
	rank_take_warnings(1, "*");
	job_finish();
}

/* The only copy of a stripe that never surfaced goes with its sender. */
TEST_CASE(lost_write_whose_source_is_gone_fails_the_receive, FAILS_OVER)
{
	start_with_failover(2);

	int flow = advertise(0, 1);
	int finished = flow_end(flow, RECEIVER)->finished;

	flow_write_off(flow);
	rig_inject("lost_immediate:host=1");
	flow_release(flow);
	AWAIT(rank_count(1, ALL_NICS, "faults_fired"));
	CHECK_INT(flow_end(flow, SENDER)->finished, ==, finished);
	rank_leave(0);
	CHECK_INT(flow_await_error(flow, RECEIVER), ==, RESULT_REMOTE);
	CHECK_INT(flow_end(flow, RECEIVER)->finished, ==, finished);
	check_lost(flow, RECEIVER);
	rank_take_warnings(0, "*");
	job_finish();
}

TEST_CASE(abort_in_mid_failover_leaks_nothing, FAILS_OVER)
{
	start_with_failover(2);

	int flow = need_fence_under("destroy_qp:block=500:count=1");
	flow_write_off(flow);
	AWAIT(rank_count(1, RAIL, "faults_fired"));
	for (int rank = 1; rank >= 0; rank--) {
		rank_leave(rank);
		rank_take_warnings(rank, "*");
	}
	job_finish();
}

static void flush_after(const char *rule)
{
	setting("WEFT_FAILOVER", "1");
	setting("SOFTEFA_TIMEOUT_MS", "100");

	struct channel channel = channel_open(MEMORY_GPU, MIB);
	struct request recv = channel_transfer(&channel, MIB), flush = request_flush(&recv);
	int64_t reads = rig_count("reads") - rig_nic_count(RAIL, "reads");

	rig_inject("%s:nic=%d", rule, RAIL);
	while (!request_poll(&flush))
		usleep(10000);
	/* One on each of the other rails, and one in place of that which failed. */
	CHECK_INT(rig_count("reads") - rig_nic_count(RAIL, "reads") - reads, ==, setup.rails);
	rig_inject("clear,up");
	channel_close(&channel);
	log_take_warnings_like(PATH_DOWN);
}

TEST_CASE(flush_outlives_a_link_that_goes_down_after_its_write, FAILS_OVER | WITH_GPU)
{
	flush_after("down");
}

TEST_CASE(flush_outlives_a_nic_that_hangs_after_its_write, FAILS_OVER | WITH_GPU)
{
	flush_after("hang");
}

TEST_CASE(flush_outlives_a_nic_that_refuses_its_read, FAILS_OVER | WITH_GPU)
{
	flush_after("post_send");
}

/* The receive is posted only once the message has arrived, so the receiver's own NIC copies it. */
static void copy_eagerly(struct channel *channel, const char *rule)
{
	struct request send = channel_send(channel, KIB), recv = channel_recv(channel, KIB);
	int64_t sends = rig_count("sends");

	request_post(&send);
	for (struct period period = period_of(300); period_lasts(period); usleep(10000))
		request_step(&send);
	CHECK_INT(rig_count("sends"), >, sends);
	if (rule)
		rig_inject("%s", rule);
	while (!request_poll(&recv) + !request_poll(&send))
		usleep(10000);
	channel_check(channel, &recv, KIB);
}

TEST_CASE(copy_into_the_gpu_outlives_a_write_that_fails, FAILS_OVER | WITH_GPU)
{
	setting("WEFT_FAILOVER", "1");

	struct channel channel = channel_open(MEMORY_GPU, KIB);

	copy_eagerly(&channel, "completion:count=1");
	CHECK_INT(rig_count("faults_fired"), ==, 1);
	channel_close(&channel);
}

/* The delay has the timer see the copy under way. */
TEST_CASE(copy_into_the_gpu_is_not_blamed_for_an_older_wait, FAILS_OVER | WITH_GPU)
{
	setting("WEFT_FAILOVER", "1");
	setting("WEFT_PEER_TIMEOUT", "1");
	setting("SOFTEFA_DELAY_US", "50000");

	struct channel channel = channel_open(MEMORY_GPU, KIB);
	struct request other = channel_recv(&channel, 0);

	other.slices[0].tag++;
	for (struct period period = period_of(1200); period_lasts(period); usleep(10000))
		CHECK(!request_poll(&other));
	copy_eagerly(&channel, NULL);
	channel_close(&channel);
}
