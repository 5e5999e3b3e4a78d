/*
 * Times one fault on the software EFA device, for bench/failover. It prints milliseconds from the
 * fault to the plugin's first word about it, and for a rail also the receiver's longest wait for a
 * message, and the time from the repair until the rail is back.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "outages/outages.h"

enum { EXIT_USAGE = 2, PAUSE_MS = 1, OUTAGE_MS = 3000 };

static int64_t first_report_ms(void)
{
	int64_t first = INT64_MAX;

	AWAIT(rank_lines(0, PATH_DOWN) || rank_lines(1, PATH_DOWN));
	for (int rank = 0; rank < 2; rank++) {
		int64_t at = rank_lines(rank, PATH_DOWN) ? rank_await_line(rank, PATH_DOWN)->at_ms
							 : INT64_MAX;

		first = at < first ? at : first;
	}
	return first;
}

static void time_rail(const char *rules)
{
	setting("WEFT_FAILOVER", "1");
	job_start((struct job_plan){ .pause_ms = PAUSE_MS, .expected_warnings = PATH_DOWN });

	struct flow_end *receiver = &job->flows[flow_start(0, 1, striped)].ends[RECEIVER];
	receiver->longest_gap_ms = 0;

	int64_t start = now_ms();
	rig_inject("%s", rules);

	int64_t noticed = first_report_ms();
	flows_advance(10);
	job_linger(start + OUTAGE_MS - now_ms());

	int64_t pause = receiver->longest_gap_ms, repaired = now_ms();
	rig_inject("clear:host=0,clear:host=1,up:host=0,up:host=1");

	int64_t back = rank_await_line(0, PATH_BACK)->at_ms;
	job_finish();
	printf("%lld %lld %lld\n", (long long)(noticed - start), (long long)pause,
	       (long long)(back - repaired));
}

static void time_death(const char *rules)
{
	job_start((struct job_plan){ .pause_ms = PAUSE_MS });

	int flow = flow_start(1, 0, striped);
	flow_drain(flow);
	flow_order(flow, RECEIVER, ORDER_LIMIT, UNLIMITED);
	job_linger(50);
	flow_write_off(flow);

	int64_t start = now_ms();
	rig_inject("%s", rules);
	rank_kill(1);
	check_lost(flow, RECEIVER);
	job_finish();
	printf("%lld\n", (long long)(flow_end(flow, RECEIVER)->failed_at_ms - start));
}

int main(int argc, char **argv)
{
	bool rail = argc == 3 && !strcmp(argv[1], "rail");

	if (!rail && (argc != 3 || strcmp(argv[1], "death") != 0)) {
		fprintf(stderr,
			"usage: softefa-run %s rail RULES     host 0 sends to host 1\n"
			"       softefa-run %s death RULES    host 1 is killed while host 0 "
			"waits\n",
			argv[0], argv[0]);
		return EXIT_USAGE;
	}
	if (!setup_detect() || !setup_has(FAILS_OVER)) {
		fputs("This needs the software EFA device with several rails, and efa-direct.\n",
		      stderr);
		return EXIT_FAILURE;
	}
	case_begin();
	(rail ? time_rail : time_death)(argv[2]);
	case_end();
}
