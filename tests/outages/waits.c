/* A peer that is only slow is waited for, named once, and gets few keepalives. */
#include <stdio.h>

#include "outages/outages.h"

enum { CONNECTIONS = 6 };

static const struct traffic light = { .min_size = KIB, .max_size = 64 * KIB, .window = 2 };

static void resume_rank(int rank)
{
	/* The rig can swallow a signal: see its manual. */
	for (int i = 0; i < 5; i++) {
		peer_resume(rank_process(rank));
		job_linger(20);
	}
}

/* Few receives, so that keepalives and advertisements use them all up. */
static void stop_for(int milliseconds)
{
	setting("SOFTEFA_TIMEOUT_MS", "100");
	setting("SOFTEFA_RQ_DEPTH", "64");
	job_start((struct job_plan){ 0 });
	flow_start(0, 1, mixed);
	flow_start(1, 0, mixed);
	peer_pause(rank_process(1));
	job_linger(milliseconds);
	resume_rank(1);
	flows_advance(20);
	for (int rank = 0; rank < 2; rank++)
		CHECK_INT(rank_take_lines(rank, NOTICE), <=, milliseconds / 60000);
	job_finish();
}

TEST_CASE(stopped_peer_is_never_declared_dead, ANYWHERE)
{
	stop_for(SUSPICION_MS);
}

TEST_CASE(stopped_peer_is_not_taken_for_a_failed_rail, FAILS_OVER)
{
	setting("WEFT_FAILOVER", "1");
	stop_for(SUSPICION_MS);
}

TEST_CASE(peer_stopped_for_long_is_never_declared_dead, WITH_TIME)
{
	stop_for(90000);
}

TEST_CASE(peer_stopped_for_long_is_not_taken_for_a_failed_rail, WITH_TIME | FAILS_OVER)
{
	setting("WEFT_FAILOVER", "1");
	stop_for(90000);
}

static void await_notice_about(int rank)
{
	char pid[32];

	snprintf(pid, sizeof(pid), "*%d*", (int)rank_process(rank)->pid);
	AWAIT(rank_lines(0, NOTICE));
	CHECK_INT(rank_lines(0, pid), >=, 1);
}

/* Rank 0 waits on several connections to each of two peers. */
static void check_notices(enum side side)
{
	const struct traffic large = { .min_size = MIB, .max_size = MIB, .window = 1 };
	int flows[4];

	setting("WEFT_PATIENCE", "1");
	job_start((struct job_plan){ .ranks = 3 });
	for (int i = 0; i < LENGTH(flows); i++)
		flows[i] = side == SENDER ? flow_connect(0, 1 + i % 2, large)
					  : flow_connect(1 + i % 2, 0, large);
	for (int rank = 0; rank < 3; rank++)
		rank_take_lines(rank,
				NOTICE); /* On a busy machine a handshake can take that long. */
	for (int i = 0; i < LENGTH(flows); i++)
		flow_order(flows[i], side, ORDER_LIMIT, UNLIMITED);
	AWAIT(rank_lines(0, NOTICE) >= 2);
	await_notice_about(1);
	await_notice_about(2);
	job_linger(2500);
	CHECK_INT(rank_take_lines(0, NOTICE), ==, 2);
	job_finish();
}

TEST_CASE(long_wait_to_receive_is_noticed_once_for_each_peer, ANYWHERE)
{
	check_notices(RECEIVER);
}

TEST_CASE(long_wait_to_send_is_noticed_once_for_each_peer, ANYWHERE)
{
	check_notices(SENDER);
}

static void check_handshake_notice(enum side side)
{
	setting("WEFT_PATIENCE", "1");
	job_start((struct job_plan){ 0 });

	int flow = flow_listen(side != SENDER, side == SENDER, light);
	if (side == SENDER)
		peer_pause(rank_process(1));
	flow_give_handle(flow);
	flow_order(flow, side, ORDER_THAW, 0);
	CHECK(rank_await_line(0, "*has waited*for the handshake with*")->is_warning);
	/* On a busy machine the other rank may have taken that long to start. */
	CHECK_INT(rank_take_lines(0, "*for a peer to connect*"), <=, side == RECEIVER);
	job_linger(2500);
	CHECK_INT(rank_lines(0, NOTICE), ==, 0);
	resume_rank(1);
	flow_order(flow, !side, ORDER_THAW, 0);
	flow_release(flow);
	flows_advance(4);
	rank_take_lines(1, NOTICE);
	job_finish();
}

TEST_CASE(long_wait_in_connect_is_noticed_once, ANYWHERE)
{
	check_handshake_notice(SENDER);
}

TEST_CASE(long_wait_in_accept_is_noticed_once, ANYWHERE)
{
	check_handshake_notice(RECEIVER);
}

/* NCCL waits for a handle from those peers, and never gets as far as accept. */
TEST_CASE(listeners_that_nobody_connects_to_are_noticed_once_without_a_call, ANYWHERE)
{
	setting("WEFT_PATIENCE", "2");
	job_start((struct job_plan){ 0 });
	for (int i = 0; i < CONNECTIONS; i++)
		flow_write_off(flow_listen(1, 0, light));
	CHECK(rank_await_line(0, NOTICE "a peer to connect*another algorithm*")->is_warning);
	job_linger(1000);
	job_finish();
}

static void choose_trees_at_one_end(int rank)
{
	setting("NCCL_ALGO", rank ? "allreduce:tree" : "");
}

TEST_CASE(difference_in_settings_is_named_once_a_wait_grows_long, ON_TCP | IN_WRITE)
{
	job_start((struct job_plan){ .prepare = choose_trees_at_one_end });

	int flow = flow_start(1, 0, light);
	flow_drain(flow);
	flow_order(flow, RECEIVER, ORDER_LIMIT, UNLIMITED);
	CHECK(rank_await_line(0,
			      "*has waited 1? s*NCCL_ALGO is unset here and allreduce:tree there*")
		      ->is_warning);
	flow_release(flow);
	flows_advance(4);
	job_finish();
}

/* Longer than a keepalive may be out before the notice calls that silence. */
static void start_patient_job(void)
{
	setting("WEFT_PATIENCE", "13");
	setting("SOFTEFA_TIMEOUT_MS", "600000");
	job_start((struct job_plan){ 0 });
}

TEST_CASE(notice_tells_a_silent_path_from_a_slow_peer, ON_RIG)
{
	start_patient_job();

	int flow = flow_connect(1, 0, light);
	rig_inject("down:host=1");
	flow_order(flow, RECEIVER, ORDER_LIMIT, 1);
	/* Fabric efa repeats what a stopped peer does not take, so there it cannot be sure. */
	if (setup_has(ON_EFA_DIRECT))
		rank_await_line(0, NO_ANSWER "neither arrive nor fail*");
	rank_await_line(0, setup_has(ON_EFA_DIRECT) ? NOTICE "does not answer keepalives*"
						    : NOTICE "Keepalives neither arrive nor fail*");
	rig_inject("up:host=1");
	flow_release(flow);
	flows_advance(4);
	job_finish();
}

TEST_CASE(notice_of_a_peer_that_never_answered_names_what_may_block_it, ON_RIG)
{
	start_patient_job();

	int flow = flow_listen(0, 1, light);
	rig_inject("down:host=1");
	flow_give_handle(flow);
	flow_order(flow, SENDER, ORDER_THAW, 0);
	rank_await_line(0, "*never answered*security group*");
	if (setup_has(ON_EFA_DIRECT))
		rank_await_line(0, NOTICE);
	rig_inject("up:host=1");
	flow_order(flow, RECEIVER, ORDER_THAW, 0);
	flow_release(flow);
	flows_advance(4);
	rank_take_warnings(1, NOTICE "a peer to connect*");
	job_finish();
}

TEST_CASE(wait_is_noticed_after_a_minute_by_default, WITH_TIME)
{
	job_start((struct job_plan){ 0 });
	flow_order(flow_connect(1, 0, light), RECEIVER, ORDER_LIMIT, 1);
	job_linger(55000);
	CHECK_INT(rank_lines(0, NOTICE), ==, 0);
	rank_await_line(0, NOTICE);
	job_finish();
}

static int keepalives_of(int rank)
{
	return job->ranks[rank].sent[KEEPALIVE];
}

TEST_CASE(keepalives_are_for_each_peer_and_only_while_waiting, ANYWHERE)
{
	job_start((struct job_plan){ 0 });
	for (int i = 0; i < CONNECTIONS; i++)
		flow_connect(1, 0, light);

	int idle = keepalives_of(1);
	int64_t start = now_ms();
	int before = keepalives_of(0);
	for (int flow = 0; flow < CONNECTIONS; flow++)
		flow_order(flow, RECEIVER, ORDER_LIMIT, 1);
	AWAIT(keepalives_of(0) > before);
	job_linger(2000);

	/* At most one a second on each rail, which a keepalive for each connection would exceed. */
	int keepalives = keepalives_of(0) - before;
	CHECK_INT(keepalives, <=, ((now_ms() - start) / 1000 + 1) * setup.rails);
	CHECK_INT(keepalives_of(1), ==, idle);

	for (int flow = 0; flow < CONNECTIONS; flow++)
		flow_drain(flow);
	job_linger(300);
	before = keepalives_of(0);
	job_linger(2000);
	CHECK_INT(keepalives_of(0), ==, before);
	job_finish();
}

TEST_CASE(keepalives_can_be_switched_off_and_the_notice_then_vouches_for_nothing, ANYWHERE)
{
	setting("WEFT_PROBE_INTERVAL", "0");
	setting("WEFT_PATIENCE", "2");
	job_start((struct job_plan){ 0 });
	flow_order(flow_connect(1, 0, light), RECEIVER, ORDER_LIMIT, 1);
	rank_await_line(0, NOTICE "a message from*may be as it should be*");
	CHECK_INT(keepalives_of(0), ==, 0);
	job_finish();
}

TEST_CASE(notices_can_be_switched_off, ANYWHERE)
{
	setting("WEFT_PATIENCE", "0");
	job_start((struct job_plan){ 0 });
	flow_order(flow_connect(1, 0, light), RECEIVER, ORDER_LIMIT, 1);
	AWAIT(keepalives_of(0) >= 2);
	CHECK_INT(rank_lines(0, NOTICE), ==, 0);
	job_finish();
}
