/* What the command line asks for. Host 0 receives, and all others send to it. */
#ifndef WEFT_BENCH_PLAN_H
#define WEFT_BENCH_PLAN_H

#include <stdbool.h>
#include <stdint.h>

enum { RECEIVER = 0, MAX_SENDERS = 63, MAX_CONNECTIONS = 16, MAX_DEPTH = 8 };

/* Either rules for the device, or rounds that move `depth` messages on every connection. */
struct step {
	const char *rules;
	uint64_t size, depth, rounds;
	uint64_t group; /* buffers in each receive */
	int64_t lag_ns; /* from the first send to the first receive; negative if receives lead */
};

struct plan {
	const char *plugin;
	uint64_t senders;
	uint64_t connections; /* of each sender */
	uint64_t pause_us;    /* between rounds, for what is still on the wire to land */
	struct step *steps;
	int step_count;
};

/* Returns false once it has printed the usage. The caller frees plan->steps either way. */
bool plan_parse(struct plan *plan, int argc, char **argv);

#endif
