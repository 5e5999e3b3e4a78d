/* A rail fails in mid-stream. Every message is checked for order, size and contents. */
#include "outages/outages.h"

static const struct traffic grouped = { .max_size = 256 * KIB, .group = 4, .window = 2 };

static int64_t faults_felt(void)
{
	return rank_lines(0, PATH_DOWN) + rank_lines(1, PATH_DOWN);
}

/* Rank 0 sends. The first rail differs from the others in that it carries the control messages. */
static void survive(const char *rule, int rail, struct traffic traffic)
{
	start_with_failover(2);
	flow_start(0, 1, traffic);
	rig_inject("%s:nic=%d", rule, rail);
	AWAIT(faults_felt());
	flows_advance(30);
	job_finish();
}

TEST_CASE(senders_first_link_goes_down, FAILS_OVER)
{
	survive("down:host=0", 0, mixed);
}

TEST_CASE(receivers_first_link_goes_down, FAILS_OVER)
{
	survive("down:host=1", 0, grouped);
}

TEST_CASE(senders_last_link_goes_down, FAILS_OVER)
{
	survive("down:host=0", setup.rails - 1, grouped);
}

TEST_CASE(receivers_last_link_goes_down, FAILS_OVER)
{
	survive("down:host=1", setup.rails - 1, mixed);
}

TEST_CASE(senders_first_nic_goes_silent, FAILS_OVER)
{
	survive("hang:host=0", 0, grouped);
}

TEST_CASE(senders_last_nic_goes_silent, FAILS_OVER)
{
	survive("hang:host=0", setup.rails - 1, mixed);
}

TEST_CASE(receivers_first_nic_goes_silent, FAILS_OVER)
{
	survive("hang:host=1", 0, mixed);
}

TEST_CASE(rail_goes_silent_at_both_ends, FAILS_OVER)
{
	survive("hang:host=0:nic=1,hang:host=1", 1, mixed);
}

TEST_CASE(rail_loses_all_that_is_sent_one_way, FAILS_OVER)
{
	survive("completion:host=0", 1, mixed);
}

TEST_CASE(rail_delivers_but_loses_every_acknowledgement, FAILS_OVER)
{
	survive("lost_ack:host=0:nic=0,lost_ack:host=1", 0, mixed);
}

TEST_CASE(nic_delivers_but_completes_nothing, FAILS_OVER)
{
	setting("SOFTEFA_SQ_DEPTH", "32"); /* It shows only once the queue is full. */
	start_with_failover(2);
	flow_start(0, 1, striped);
	rig_inject("lost_completion:host=0:nic=1");
	rank_await_line(0, PATH_DOWN);
	flows_advance(30);
	job_finish();
}

TEST_CASE(nic_refuses_every_post, FAILS_OVER)
{
	survive("post_send:host=0", 0, mixed);
}

TEST_CASE(nic_fails_every_request_with_an_error_of_its_own, FAILS_OVER)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	rig_inject("completion:status=2:host=0:nic=1");
	rank_await_line(0, "*goes on without it*");
	flows_advance(30);
	job_finish();
}

/* The NIC goes on answering "not ready", as that of a paused process does. */
static void survive_deafness(int host)
{
	setting("SOFTEFA_RQ_DEPTH", "32");
	start_with_failover(2);
	flow_start(0, 1, mixed);
	rig_inject("post_recv:host=%d:nic=0", host);
	rank_await_line(host, "*goes on without it*");
	flows_advance(200);
	job_finish();
}

TEST_CASE(senders_nic_takes_no_more_receives, FAILS_OVER)
{
	survive_deafness(0);
}

TEST_CASE(receivers_nic_takes_no_more_receives, FAILS_OVER)
{
	survive_deafness(1);
}

static void survive_mishaps(const char *fault, int host)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	for (int i = 1; i <= 4; i++) {
		rig_inject("%s:host=%d:after=%d:count=1", fault, host, i);
		AWAIT(rank_count(host, ALL_NICS, "faults_fired") == i);
		flows_advance(8);
		AWAIT(rank_lines(host, PATH_DOWN) == rank_lines(host, PATH_BACK));
	}
	job_finish();
}

TEST_CASE(write_that_failed_but_landed_counts_once, FAILS_OVER)
{
	survive_mishaps("lost_ack", 0);
}

TEST_CASE(control_message_that_failed_but_arrived_counts_once, FAILS_OVER)
{
	survive_mishaps("lost_ack", 1);
}

TEST_CASE(control_message_that_was_lost_is_sent_again, FAILS_OVER)
{
	survive_mishaps("completion", 1);
}

TEST_CASE(acknowledged_write_that_never_surfaced_is_sent_again, FAILS_OVER)
{
	survive_mishaps("lost_immediate", 1);
}

TEST_CASE(rails_fail_one_after_another_down_to_one, FAILS_OVER)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	flow_start(1, 0, grouped);
	for (int rail = 0; rail < setup.rails - 1; rail++) {
		rig_inject("%s:host=%d:nic=%d", rail == 1 ? "hang" : "down", rail % 2, rail);
		flows_advance(20);
	}
	await_data_on(1, setup.rails - 1);
	job_finish();
}

TEST_CASE(all_rails_but_one_fail_at_once, FAILS_OVER)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	flow_start(1, 0, mixed);
	for (int rail = 0; rail < setup.rails; rail++)
		if (rail != 1)
			rig_inject("%s:host=%d:nic=%d", rail % 2 ? "hang" : "down", rail % 2, rail);
	flows_advance(30);
	job_finish();
}

/* Its link is down too. Connections made later must register their memory without it. */
TEST_CASE(senders_nic_whose_verbs_all_fail_in_mid_job_costs_only_its_share, FAILS_OVER)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	rig_inject("down:host=0:nic=1,post_send:host=0:nic=1,post_recv:host=0:nic=1,"
		   "reg_mr:host=0:nic=1,create_qp:host=0:nic=1,create_cq:host=0:nic=1,"
		   "create_ah:host=0:nic=1");
	flows_advance(20);
	flow_start(0, 1, mixed);
	flow_start(1, 0, mixed);
	flows_advance(20);
	rank_take_warnings(0, "*");
	job_finish();
}

TEST_CASE(silence_on_every_rail_is_congestion_and_changes_nothing, FAILS_OVER)
{
	start_with_silent_links();
	flow_start(0, 1, mixed);
	rig_inject("down:host=1");
	job_linger(SUSPICION_MS);
	CHECK_INT(faults_felt(), ==, 0);
	CHECK_INT(rank_lines(1, FENCED), ==, 0);
	rig_inject("up:host=1");
	flows_advance(20);
	job_finish();
}

TEST_CASE(traffic_outlasts_an_outage_of_every_path, FAILS_OVER)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	flow_start(1, 0, grouped);
	rig_inject("down:host=1");
	for (int rank = 0; rank < 2; rank++)
		rank_await_line(rank, NO_ANSWER);
	job_linger(3000);
	rig_inject("up:host=1");
	flows_advance(20);
	for (int rail = 0; rail < setup.rails; rail++)
		await_data_on(1, rail);
	job_finish();
}

TEST_CASE(with_no_path_left_both_ends_fail_and_say_so, FAILS_OVER)
{
	give_up_soon();
	start_with_failover(2);

	int flow = flow_start(0, 1, mixed);
	flow_write_off(flow);
	for (int rail = 0; rail < setup.rails; rail++)
		rig_inject("down:host=%d:nic=%d", rail % 2, rail);
	for (enum side side = 0; side < SIDES; side++) {
		CHECK_INT(flow_await_error(flow, side), ==, RESULT_REMOTE);
		check_fails_with(flow, side, NO_PATH);
		CHECK_INT(rank_take_warnings(flow_end(flow, side)->rank, NO_ANSWER), ==, 1);
	}
	job_finish();
}

TEST_CASE(without_failover_the_error_for_a_rail_names_the_switch, FAILS_OVER)
{
	setting("SOFTEFA_TIMEOUT_MS", "100");
	job_start((struct job_plan){ 0 });

	int flow = flow_start(0, 1, striped);
	flow_write_off(flow);
	rig_inject("completion:host=0:nic=1");
	check_fails_with(flow, SENDER, "*WEFT_FAILOVER=1*");
	flow_await_error(flow, RECEIVER);
	CHECK_INT(rank_take_warnings(1, "*"), ==, 1);
	job_finish();
}

TEST_CASE(provider_that_cannot_fail_over_says_so_and_carries_on, ON_TCP)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	for (int rank = 0; rank < 2; rank++)
		CHECK_INT(rank_take_warnings(rank, "*WEFT_FAILOVER=1 has no effect*"), ==, 1);
	job_finish();
}

static void shorten_writes(int rank)
{
	(void)rank;
	spy_limit_messages(16 * KIB);
}

TEST_CASE(message_too_long_for_failover_is_refused_with_the_fix, FAILS_OVER)
{
	setting("WEFT_FAILOVER", "1");
	job_start((struct job_plan){ .prepare = shorten_writes });

	int flow = flow_connect(0, 1, striped);
	flow_write_off(flow);
	flow_release(flow);
	check_fails_with(flow, SENDER, "*at most 8 times*WEFT_FAILOVER=0*");
	check_fails_with(flow, RECEIVER, "*failed*");
	job_finish();
}

static void switch_on_at_one_end(int rank)
{
	setting_number("WEFT_FAILOVER", rank);
}

TEST_CASE(ranks_that_disagree_on_failover_say_so, FAILS_OVER)
{
	job_start((struct job_plan){ .prepare = switch_on_at_one_end });

	int flow = flow_listen(0, 1, mixed);
	flow_write_off(flow);
	flow_give_handle(flow);
	flow_order(flow, SENDER, ORDER_THAW, 0);
	flow_order(flow, RECEIVER, ORDER_THAW, 0);
	check_fails_with(flow, SENDER, "*WEFT_FAILOVER*");
	rank_take_warnings(1, "*WEFT_FAILOVER*");
	job_finish();
}
