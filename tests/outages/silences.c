/*
 * A job that only waits has nothing in flight but weft's own keepalives, and outlasts their loss.
 */
#include "outages/outages.h"

/* Too large to leave before the receiver is ready, in any protocol. */
static const struct traffic bulky = { .min_size = 4 * MIB, .max_size = 4 * MIB, .window = 1 };

static void outlast(enum side waiting, const char *fault, const char *repair)
{
	setting("SOFTEFA_TIMEOUT_MS", "100");
	job_start((struct job_plan){ 0 });

	int flow = flow_start(waiting != SENDER, waiting == SENDER, bulky);
	flow_drain(flow);
	flow_order(flow, waiting, ORDER_LIMIT, UNLIMITED);
	AWAIT(job->ranks[0].sent[KEEPALIVE]);
	job_linger(300);
	rig_inject("%s", fault);
	CHECK(rank_await_line(0, NO_ANSWER)->is_warning);
	job_linger(2500);
	rig_inject("%s", repair);
	rank_await_line(0, "*answers again*");
	flow_release(flow);
	flows_advance(4);
	/* On fabric efa, a lost send would hold up every later one between the two lanes. */
	flow_start(0, 1, mixed);
	flow_start(1, 0, mixed);
	job_finish();
}

TEST_CASE(waiting_receiver_outlasts_an_outage_of_the_peers_link, ON_RIG)
{
	outlast(RECEIVER, "down:host=1", "up:host=1");
}

TEST_CASE(waiting_sender_outlasts_an_outage_of_its_own_link, ON_RIG)
{
	outlast(SENDER, "down:host=0", "up:host=0");
}

TEST_CASE(keepalive_whose_completion_fails_ends_no_wait, ON_RIG)
{
	outlast(RECEIVER, "completion:host=0:count=1", "clear:host=0");
}

TEST_CASE(keepalive_that_fails_for_an_odd_reason_ends_no_wait, ON_EFA_DIRECT)
{
	outlast(RECEIVER, "completion:host=0:status=12:count=1", "clear:host=0");
}

/* NCCL calls accept only once it has heard from every peer, and one of them may be late. */
TEST_CASE(connector_outlasts_an_outage_while_the_listener_is_late, ON_RIG)
{
	setting("SOFTEFA_TIMEOUT_MS", "100");
	job_start((struct job_plan){ .expected_warnings = NO_ANSWER });

	int flow = flow_listen(0, 1, mixed);
	flow_give_handle(flow);
	flow_order(flow, SENDER, ORDER_THAW, 0);
	AWAIT(setup_has(ON_EFA_DIRECT) ? job->ranks[0].sent[KEEPALIVE]
				       : flow_end(flow, SENDER)->connected);
	job_linger(300);
	rig_inject("down:host=1");
	job_linger(2500);
	rig_inject("up:host=1");
	flow_order(flow, RECEIVER, ORDER_THAW, 0);
	flow_release(flow);
	flows_advance(4);
	job_finish();
}

TEST_CASE(close_that_an_outage_swallows_still_reaches_the_peer, ON_EFA_DIRECT)
{
	setting("SOFTEFA_TIMEOUT_MS", "100");
	job_start((struct job_plan){ .expected_warnings = NO_ANSWER });

	int flow = flow_start(1, 0, bulky);
	flow_drain(flow);
	flow_write_off(flow);
	rig_inject("down:host=1");
	flow_order(flow, SENDER, ORDER_CLOSE, 0);
	AWAIT(job->ranks[1].sent[CLOSE] > 2);
	rig_inject("up:host=1");
	flow_order(flow, RECEIVER, ORDER_LIMIT, UNLIMITED);
	check_fails_with(flow, RECEIVER, "*the peer closed it*");
	job_finish();
}

TEST_CASE(close_that_cannot_be_repeated_is_named_as_lost, ON_EFA_FULL)
{
	setting("SOFTEFA_TIMEOUT_MS", "100");
	job_start((struct job_plan){ 0 });

	int flow = flow_start(1, 0, bulky);
	flow_drain(flow);
	flow_write_off(flow);
	job_linger(300);
	rig_inject("down:host=1");
	flow_order(flow, SENDER, ORDER_CLOSE, 0);
	CHECK(rank_await_line(1, "*cannot tell*that a connection has closed*")->is_warning);
	rig_inject("up:host=1");
	job_finish();
}
