/* Messages that are in flight together, from the client to the server, in lock step. */
#ifndef WEFT_BENCH_BATCH_H
#define WEFT_BENCH_BATCH_H

#include "baton.h"
#include "cli/perf/flow.h"

enum { MAX_DEPTH = 8 };

/* One end of a connection, with a region that is registered on it. */
struct place {
	void *comm;
	struct span region;
};

struct batch {
	uint64_t size, depth;
	enum role first;
};

/* What one thread of one end needs. */
struct player {
	struct link link;
	struct baton *baton;
	struct buffer buffer;
	struct flow flow;
	struct span regions[MAX_DEPTH]; /* of each message */
};

/* batch_begin, then batch_finish. Payloads are not checked here, as weft perf checks them. */
int batch_play(struct player *player, const struct place *place, const struct batch *batch);

/* Puts every message in the place's region. The caller may then choose others on its connection. */
void batch_begin(struct player *player, const struct place *place, const struct batch *batch);
int batch_finish(struct player *player, enum role first);

#endif
