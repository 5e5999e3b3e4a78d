/* A peer that is gone is reported to whichever side waits for it. */
#include <sys/wait.h>

#include "outages/outages.h"

/* Too large to leave before the receiver is ready, in any protocol. */
static const struct traffic bulky = { .min_size = 4 * MIB, .max_size = 4 * MIB, .window = 1 };

/* Rank 0 is left waiting for rank 1, which is idle. Nothing of rank 0's is in flight. */
static int leave_waiting(enum side side)
{
	int flow = flow_connect(side != SENDER, side == SENDER, bulky);

	flow_order(flow, RECEIVER, ORDER_LIMIT, 1);
	flow_order(flow, SENDER, ORDER_LIMIT, 1);
	flow_drain(flow);
	flow_order(flow, side, ORDER_LIMIT, UNLIMITED);
	job_linger(300);
	flow_write_off(flow);
	return flow;
}

static void lose_idle_peer(enum side waiting, void (*end_rank)(int rank))
{
	job_start((struct job_plan){ 0 });

	int flow = leave_waiting(waiting);
	end_rank(1);
	check_lost(flow, waiting);
	job_finish();
}

TEST_CASE(waiting_receiver_hears_of_a_killed_sender, ANYWHERE)
{
	lose_idle_peer(RECEIVER, rank_kill);
}

TEST_CASE(waiting_sender_hears_of_a_killed_receiver, ANYWHERE)
{
	lose_idle_peer(SENDER, rank_kill);
}

TEST_CASE(waiting_receiver_hears_of_a_sender_that_exits, ANYWHERE)
{
	lose_idle_peer(RECEIVER, rank_exit);
}

TEST_CASE(waiting_sender_hears_of_a_receiver_that_exits, ANYWHERE)
{
	lose_idle_peer(SENDER, rank_exit);
}

TEST_CASE(waiting_receiver_hears_of_a_sender_that_closes, ANYWHERE)
{
	lose_idle_peer(RECEIVER, rank_leave);
}

TEST_CASE(waiting_sender_hears_of_a_receiver_that_closes, ANYWHERE)
{
	lose_idle_peer(SENDER, rank_leave);
}

static void lose_machine(int rank)
{
	rig_inject("down:host=%d", rank);
	rank_kill(rank);
}

static void check_machine_is_given_up(int flow, enum side waiting)
{
	int64_t began = now_ms();

	lose_machine(1);
	CHECK(rank_await_line(0, NO_ANSWER)->is_warning);
	flow_await_error(flow, waiting);
	CHECK_INT(flow_end(flow, waiting)->failed_at_ms - began, >=, 3000);
	CHECK_INT(rank_lines(0, "*has not answered for 3 s (WEFT_PEER_TIMEOUT)*"), ==, 1);
	check_lost(flow, waiting);
	job_finish();
}

static void wait_for_lost_machine(enum side waiting)
{
	give_up_soon();
	job_start((struct job_plan){ 0 });
	check_machine_is_given_up(leave_waiting(waiting), waiting);
}

TEST_CASE(waiting_receiver_hears_of_a_machine_that_is_gone, ON_RIG)
{
	wait_for_lost_machine(RECEIVER);
}

TEST_CASE(waiting_sender_hears_of_a_machine_that_is_gone, ON_RIG)
{
	wait_for_lost_machine(SENDER);
}

/* An abort deregisters and closes with requests open, and may itself warn. */
static void abort_rank(int rank)
{
	rank_leave(rank);
	rank_take_warnings(rank, "*");
}

static void lose_busy_peer(enum side surviving, void (*end_rank)(int rank))
{
	job_start((struct job_plan){ 0 });

	int flow = flow_start(surviving != SENDER, surviving == SENDER, mixed);
	flow_write_off(flow);
	end_rank(1);
	check_lost(flow, surviving);
	job_finish();
}

TEST_CASE(receiver_hears_of_a_sender_that_aborts_in_mid_stream, ANYWHERE)
{
	lose_busy_peer(RECEIVER, abort_rank);
}

TEST_CASE(sender_hears_of_a_receiver_that_aborts_in_mid_stream, ANYWHERE)
{
	lose_busy_peer(SENDER, abort_rank);
}

TEST_CASE(receiver_hears_of_a_sender_killed_in_mid_stream, ANYWHERE)
{
	lose_busy_peer(RECEIVER, rank_kill);
}

static void lose_peer_with_failover(enum side surviving, void (*end_rank)(int rank))
{
	start_with_failover(2);

	int flow = flow_start(surviving != SENDER, surviving == SENDER, mixed);
	flow_write_off(flow);
	end_rank(1);
	check_lost(flow, surviving);
	job_finish();
}

TEST_CASE(failover_does_not_hide_a_killed_sender, FAILS_OVER)
{
	lose_peer_with_failover(RECEIVER, rank_kill);
}

TEST_CASE(failover_does_not_hide_a_killed_receiver, FAILS_OVER)
{
	lose_peer_with_failover(SENDER, rank_kill);
}

TEST_CASE(failover_does_not_hide_a_machine_that_is_gone, FAILS_OVER)
{
	give_up_soon();
	start_with_failover(2);

	int flow = flow_start(1, 0, mixed);
	flow_write_off(flow);
	check_machine_is_given_up(flow, RECEIVER);
}

/* The listener's NIC takes the greeting, but its process never sees it. */
TEST_CASE(connect_hears_of_a_listener_killed_in_mid_handshake, ANYWHERE)
{
	job_start((struct job_plan){ 0 });

	int flow = flow_listen(0, 1, mixed);
	peer_pause(rank_process(1));
	flow_give_handle(flow);
	flow_order(flow, SENDER, ORDER_THAW, 0);
	job_linger(300);
	flow_write_off(flow);
	rank_kill(1);
	CHECK_INT(flow_await_error(flow, SENDER), ==, RESULT_REMOTE);
	CHECK_INT(rank_take_warnings(0, "*"), ==, 1);
	job_finish();
}

TEST_CASE(accept_hears_of_a_connector_killed_in_mid_handshake, ANYWHERE)
{
	job_start((struct job_plan){ 0 });

	int flow = flow_listen(1, 0, mixed);
	flow_give_handle(flow);
	flow_order(flow, RECEIVER, ORDER_THAW, 0);
	AWAIT(job->ranks[0].sent[WELCOME]);
	job_linger(300);
	flow_write_off(flow);
	rank_kill(1);
	check_lost(flow, RECEIVER);
	job_finish();
}

TEST_CASE(death_of_one_peer_leaves_the_flows_of_another_running, ANYWHERE)
{
	job_start((struct job_plan){ .ranks = 3 });
	flow_start(2, 0, mixed);

	int flow = leave_waiting(RECEIVER);
	rank_kill(1);
	check_lost(flow, RECEIVER);
	flows_advance(20);
	job_finish();
}

/* The receiver looks only when the sender is long gone. */
TEST_CASE(peer_that_finished_and_closed_is_not_blamed, ANYWHERE)
{
	struct traffic small = { .min_size = KIB, .max_size = 8 * KIB, .window = 8 };

	job_start((struct job_plan){ 0 });

	int flow = flow_connect(1, 0, small);
	flow_order(flow, RECEIVER, ORDER_LIMIT, small.window);
	job_linger(SUSPICION_MS / 2);
	flow_order(flow, RECEIVER, ORDER_FREEZE, 0);
	flow_order(flow, SENDER, ORDER_LIMIT, small.window);
	AWAIT(flow_end(flow, SENDER)->finished == small.window);
	rank_leave(1);
	job_linger(SUSPICION_MS / 2);
	flow_order(flow, RECEIVER, ORDER_THAW, 0);
	AWAIT(flow_end(flow, RECEIVER)->finished == small.window);
	job_finish();
}

TEST_CASE(exit_on_error_ends_a_waiting_process_after_the_message, ANYWHERE)
{
	setting("WEFT_EXIT_ON_ERROR", "1");
	job_start((struct job_plan){ 0 });
	leave_waiting(RECEIVER);
	rank_kill(1);

	int status = rank_await_end(0);
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1);
	CHECK_INT(rank_take_warnings(0, "*failed*"), ==, 1);
	job_finish();
}

/* Returns once rank 0 has had the error. */
static void fail_under(int version, int notices)
{
	setting("WEFT_ABORT_TIMEOUT", "2");
	job_start((struct job_plan){ .version = version });

	int flow = leave_waiting(RECEIVER);
	rank_kill(1);
	flow_await_error(flow, RECEIVER);
	CHECK_INT(rank_lines(0, "*the process ends in 2 s unless*"), ==, notices);
	check_lost(flow, RECEIVER);
}

/* NCCL 2.26 and 2.27, which drop a plugin's error, use this interface. */
TEST_CASE(error_that_nccl_drops_ends_the_process, ANYWHERE)
{
	fail_under(10, 1);

	int status = rank_await_end(0);
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1);
	job_finish();
}

TEST_CASE(error_that_nccl_drops_spares_a_process_that_is_told_to_stay, ANYWHERE)
{
	setting("WEFT_EXIT_ON_ERROR", "0");
	fail_under(10, 0);
	job_linger(3000);
	job_finish();
}

TEST_CASE(error_that_nccl_reports_spares_the_process, ANYWHERE)
{
	fail_under(NEWEST_VERSION, 0);
	job_linger(3000);
	job_finish();
}
