/*
 * Times one fault on the software EFA device, for bench/failover. It prints milliseconds from the
 * fault to the plugin's first word about it, and for a rail also the receiver's longest wait for a
 * message, and the time from the repair until the rail is back. Or it times a teardown.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "outages/outages.h"

enum { EXIT_USAGE = 2, PAUSE_MS = 1, OUTAGE_MS = 3000, COMMUNICATORS = 8 };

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
	AWAIT(rank_lines(0, NO_ANSWER) || flow_end(flow, RECEIVER)->error);

	int64_t reported =
		rank_await_line(0, rank_lines(0, NO_ANSWER) ? NO_ANSWER : "*failed*")->at_ms;
	job_finish();
	printf("%lld\n", (long long)(reported - start));
}

static void open_communicators(const struct peer *peer, bool sends, struct end *ends)
{
	for (int i = 0; i < COMMUNICATORS; i++) {
		struct net net = net_open(NEWEST_VERSION);

		ends[i] = (sends ? peer_connect : peer_accept)(peer, &net);
	}
}

static void connect_and_wait(const struct peer *parent)
{
	struct end ends[COMMUNICATORS];

	setting("SOFTEFA_HOST", "1");
	open_communicators(parent, true, ends);
	peer_meet(parent);
}

static void time_closing(const char *rules)
{
	struct end ends[COMMUNICATORS];

	setting("WEFT_FAILOVER", "1");

	struct peer peer = peer_start(connect_and_wait);
	setting("SOFTEFA_HOST", "0");
	open_communicators(&peer, false, ends);
	rig_inject("%s", rules);
	peer_kill(&peer);

	int64_t start = now_ms();
	for (int i = 0; i < COMMUNICATORS; i++)
		end_close(&ends[i]);
	printf("%lld\n", (long long)(now_ms() - start));
	log_take_warnings_like(NO_ANSWER);
}

static const struct measure {
	const char *name, *meaning;
	void (*run)(const char *rules);
} measures[] = {
	{ "rail", "host 0 sends to host 1", time_rail },
	{ "death", "host 1 is killed while host 0 waits", time_death },
	{ "close", "host 1 is killed, and host 0 closes 8 communicators", time_closing },
};

int main(int argc, char **argv)
{
	const struct measure *measure = NULL;

	for (int i = 0; argc == 3 && i < LENGTH(measures); i++)
		if (!strcmp(argv[1], measures[i].name))
			measure = &measures[i];
	for (int i = 0; !measure && i < LENGTH(measures); i++)
		fprintf(stderr, "%s softefa-run %s %-5s RULES    %s\n",
			i ? "      " : "usage:", argv[0], measures[i].name, measures[i].meaning);
	if (!measure)
		return EXIT_USAGE;
	if (!setup_detect() || !setup_has(FAILS_OVER)) {
		fputs("This needs the software EFA device with several rails, and efa-direct.\n",
		      stderr);
		return EXIT_FAILURE;
	}
	case_begin();
	measure->run(argv[2]);
	case_end();
}
