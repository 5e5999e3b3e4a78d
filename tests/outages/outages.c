#include "outages/outages.h"

#include <stdio.h>
#include <unistd.h>

const struct traffic mixed = { .max_size = 512 * KIB, .group = 1, .window = 4 };
const struct traffic striped = { .min_size = 512 * KIB, .max_size = 512 * KIB, .window = 2 };

void start_with_failover(int ranks)
{
	setting("WEFT_FAILOVER", "1");
	setting("SOFTEFA_TIMEOUT_MS", "100");
	job_start((struct job_plan){ .ranks = ranks, .expected_warnings = PATH_DOWN });
}

void start_with_silent_links(void)
{
	setting("WEFT_FAILOVER", "1");
	setting("SOFTEFA_TIMEOUT_MS", "600000");
	job_start((struct job_plan){ .expected_warnings = PATH_DOWN });
}

void give_up_soon(void)
{
	setting("WEFT_PEER_TIMEOUT", "3");
}

void check_fails_with(int flow, enum side side, const char *pattern)
{
	flow_await_error(flow, side);
	CHECK_INT(rank_take_warnings(flow_end(flow, side)->rank, pattern), ==, 1);
}

void check_lost(int flow, enum side side)
{
	char host[64], pattern[128];

	CHECK_OK(gethostname(host, sizeof(host)));
	snprintf(pattern, sizeof(pattern), "*%.20s*%d* failed: *", host,
		 (int)rank_process(flow_end(flow, !side)->rank)->pid);
	CHECK_INT(flow_await_error(flow, side), ==, RESULT_REMOTE);
	check_fails_with(flow, side, pattern);
}

void await_data_on(int receiver, int rail)
{
	int64_t goal = rank_count(receiver, rail, "rx_bytes") + MIB;

	AWAIT(rank_count(receiver, rail, "rx_bytes") > goal);
}
