/* NICs and paths that are dead before the first message. */
#include "outages/outages.h"

TEST_CASE(unreachable_first_contact_names_the_security_group, ON_RIG)
{
	setting("SOFTEFA_TIMEOUT_MS", "100");
	job_start((struct job_plan){ 0 });

	int flow = flow_listen(0, 1, mixed);
	rig_inject("down:host=1");
	flow_write_off(flow);
	flow_give_handle(flow);
	flow_order(flow, SENDER, ORDER_THAW, 0);
	check_fails_with(flow, SENDER, "*security group*");
	job_finish();
}

static void connect_under(const char *rules)
{
	start_with_failover(2);
	rig_inject("%s", rules);
	flow_start(0, 1, mixed);
	flow_start(1, 0, mixed);
	flows_advance(20);
	job_finish();
}

TEST_CASE(handshake_survives_the_listeners_first_rail_being_down, FAILS_OVER)
{
	connect_under("down:host=1:nic=0");
}

TEST_CASE(handshake_survives_the_diallers_first_rail_being_hung, FAILS_OVER)
{
	connect_under("hang:host=0:nic=0");
}

TEST_CASE(handshake_survives_the_listeners_first_rail_being_hung, FAILS_OVER)
{
	connect_under("hang:host=1:nic=0");
}

TEST_CASE(handshake_survives_all_the_listeners_rails_but_the_last_being_down, FAILS_OVER)
{
	connect_under(setup.rails > 2 ? "down:host=1:nic=0,down:host=1:nic=1,hang:host=1:nic=2"
				      : "down:host=1:nic=0");
}

/* Two of them, unless that leaves none. */
TEST_CASE(handshake_survives_the_diallers_first_rails_being_down, FAILS_OVER)
{
	connect_under(setup.rails > 2 ? "down:host=0:nic=0,down:host=0:nic=1"
				      : "down:host=0:nic=0");
}

TEST_CASE(first_contact_with_every_rail_down_names_the_security_group, FAILS_OVER)
{
	give_up_soon();
	start_with_failover(2);

	int flow = flow_listen(0, 1, mixed);
	rig_inject("down:host=1");
	flow_write_off(flow);
	flow_give_handle(flow);
	flow_order(flow, SENDER, ORDER_THAW, 0);
	rank_await_line(0, NO_ANSWER "security group*");
	check_fails_with(flow, SENDER, NO_PATH "security group*");
	job_finish();
}

TEST_CASE(handshake_survives_its_messages_arriving_twice, FAILS_OVER)
{
	connect_under("lost_ack:host=0:count=2,lost_ack:host=1:count=1");
}

static const char *dead_verb;
static int dead_rail;

static void break_nic(int rank)
{
	if (rank == 1)
		rig_inject("%s:nic=%d", dead_verb, dead_rail);
}

static void start_with_dead_nic(const char *verb, int rail)
{
	dead_verb = verb;
	dead_rail = rail;
	setting("WEFT_FAILOVER", "1");
	job_start((struct job_plan){ .prepare = break_nic, .expected_warnings = PATH_DOWN });
	flow_start(0, 1, striped);
	flow_start(1, 0, striped);
	for (int other = 0; other < setup.rails; other++)
		for (int rank = 0; rank < 2 && other != rail; rank++)
			await_data_on(rank, other);
	CHECK_INT(rank_take_warnings(1, "*"), >=, 1);
	job_finish();
}

TEST_CASE(nic_that_opens_no_domain_costs_only_its_share, FAILS_OVER)
{
	start_with_dead_nic("alloc_pd", 1);
}

TEST_CASE(first_nic_that_opens_no_endpoint_costs_only_its_share, FAILS_OVER)
{
	start_with_dead_nic("create_qp", 0);
}

TEST_CASE(nic_that_registers_nothing_costs_only_its_share, FAILS_OVER)
{
	start_with_dead_nic("reg_mr", 1);
}
