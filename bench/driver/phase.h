/* One thing to count, written KIND,SIZE,DEPTH,REPEATS. Calls return 0, or -1 with a complaint. */
#ifndef WEFT_BENCH_PHASE_H
#define WEFT_BENCH_PHASE_H

#include "crowd.h"
#include "meter.h"

enum { MAX_THREADS = 16 };

struct phase {
	const struct phase_kind *kind;
	struct batch batch;
	uint64_t repeats;
	bool is_one_sided;
};

/*
 * Thread i of each end plays with baton i. With several, it keeps to place i. For one-sided
 * phases, the crowd has nothing but its player's link, with a group.
 */
struct team {
	struct crowd crowd;
	struct baton *batons;
	uint64_t threads;
};

int phase_parse(struct phase *phase, const char *text);

/* Warms up, and then counts. Both ends call it. */
int phase_run(const struct phase *phase, struct team *team, struct reading *reading,
	      const char *name);

#endif
