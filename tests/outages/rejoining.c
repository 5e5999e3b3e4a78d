/* A rail that recovers is used again. */
#include "outages/outages.h"

enum { RAIL = 1 };

/* Returns how long the rail stayed out, although it was only down until that was noticed. */
static int64_t flap(void)
{
	int64_t down_at = now_ms();

	rig_inject("down:host=0:nic=%d", RAIL);
	rank_await_line(0, PATH_DOWN);
	rig_inject("up:host=0");
	return rank_await_line(0, PATH_BACK)->at_ms - down_at;
}

/* A machine that is busy can only make these longer. */
TEST_CASE(flapping_rail_stays_out_longer_each_time, FAILS_OVER)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	for (int i = 0; i < 4; i++)
		CHECK_INT(flap(), >=, 250 << i);
	await_data_on(1, RAIL);
	job_finish();
}

static void check_rejoins(const char *rule, int milliseconds)
{
	start_with_failover(2);
	flow_start(0, 1, striped);
	rig_inject("%s:host=0:nic=%d", rule, RAIL);
	rank_await_line(0, PATH_DOWN);
	flows_advance(4);

	/* The keepalives of a path that is down slow down, and it gets nothing else. */
	int64_t writes = rank_count(0, RAIL, "writes"), sends = rank_count(0, RAIL, "sends");
	job_linger(milliseconds);
	CHECK_INT(rank_count(0, RAIL, "writes"), ==, writes);
	CHECK_INT(rank_count(0, RAIL, "sends") - sends, <=, 12);

	rig_inject("up:host=0");
	rank_await_line(0, PATH_BACK);
	await_data_on(1, RAIL);

	/* Each event was one line. */
	CHECK_INT(rank_lines(0, PATH_DOWN) + rank_lines(0, PATH_BACK), ==, 0);
	CHECK_INT(rank_take_lines(1, FENCED), <=, 1);
	CHECK_INT(rank_take_lines(1, PATH_DOWN), <=, 1);
	CHECK_INT(rank_take_lines(1, PATH_BACK), <=, 1);
	job_finish();
}

TEST_CASE(link_that_comes_back_rejoins_with_one_line_for_each_event, FAILS_OVER)
{
	check_rejoins("down", 1500);
}

TEST_CASE(hung_nic_that_comes_back_rejoins_with_one_line_for_each_event, FAILS_OVER)
{
	check_rejoins("hang", 500);
}

TEST_CASE(link_that_comes_back_after_a_minute_rejoins, WITH_TIME | FAILS_OVER)
{
	check_rejoins("down", 70000);
}

TEST_CASE(rail_that_rejoined_can_be_the_only_one_left, FAILS_OVER)
{
	start_with_failover(2);
	flow_start(0, 1, mixed);
	flap();
	await_data_on(1, RAIL);
	AWAIT(rank_lines(1, PATH_DOWN) == rank_lines(1, PATH_BACK));
	for (int rail = 0; rail < setup.rails; rail++)
		if (rail != RAIL)
			rig_inject("down:host=1:nic=%d", rail);
	flows_advance(30);
	job_finish();
}

/* One rail at a time is out, in a ring whose flows run both ways. */
TEST_CASE(ring_survives_a_long_run_of_outages, WITH_TIME | FAILS_OVER)
{
	static const char *const faults[] = { "down", "hang", "lost_ack", "completion" };
	uint64_t state = 1;

	start_with_failover(3);
	for (int rank = 0; rank < 3; rank++) {
		flow_start(rank, (rank + 1) % 3, mixed);
		flow_start((rank + 1) % 3, rank, mixed);
	}
	for (int i = 0; i < 20; i++) {
		const char *fault = faults[random_below(&state, LENGTH(faults))];
		int host = random_below(&state, 3), rail = random_below(&state, setup.rails - 1);

		rig_inject("%s:host=%d:nic=%d", fault, host, rail);
		job_linger(random_below(&state, 3000));
		rig_inject("clear:host=%d,up:host=%d", host, host);
		flows_advance(10);
	}
	job_finish();
}
