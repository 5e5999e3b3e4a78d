/* What the command line asks for. Host 0 receives, and all others send to it. */
#ifndef WEFT_BENCH_PLAN_H
#define WEFT_BENCH_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#include "cli/perf/group.h"

enum { RECEIVER = 0, MAX_SENDERS = 63, MAX_CONNECTIONS = 16, MAX_DEPTH = 8 };

/* Who puts to whom. The last two go out, and then back the same way. */
enum pattern { PATTERN_ONE_WAY, PATTERN_ROUND_TRIP, PATTERN_ALL_TO_ALL };

/*
 * Either rules for the device, or rounds that move `depth` messages on every connection, or `depth`
 * puts and one signal for each pair of the pattern.
 */
struct step {
	const char *rules;
	uint64_t size, depth, rounds;
	uint64_t group; /* buffers in each receive */
	int64_t lag_ns; /* from the first send to the first receive; negative if receives lead */
	enum pattern pattern;
	enum signal_kind signal;
};

struct plan {
	const char *plugin;
	bool is_one_sided;
	uint64_t senders;
	uint64_t connections; /* of each sender */
	uint64_t pause_us;    /* between rounds, for what is still on the wire to land */
	struct step *steps;
	int step_count;
};

/* Returns false once it has printed the usage. The caller frees plan->steps either way. */
bool plan_parse(struct plan *plan, int argc, char **argv);

#endif
