/* Lets two ends take turns, so that what each finds in its turn does not depend on timing. */
#ifndef WEFT_BENCH_BATON_H
#define WEFT_BENCH_BATON_H

#include <semaphore.h>
#include <stdbool.h>

#include "cli/worker.h"

/* In shared memory. Arrays are indexed by role. */
struct baton {
	sem_t turn[2];
	_Atomic uint64_t finished[2]; /* exchanges */
	uint64_t idle_nanoseconds[2]; /* spent handing over and waiting */
};

enum turn_result { TURN_FAILED = -1, TURN_UNFINISHED, TURN_FINISHED };

/* Does what it can without the other end. It complains before it fails. */
typedef enum turn_result (*turn_function)(void *argument);

void baton_init(struct baton *baton);

/* Both ends call this with the same `first`, and it returns when both have finished. 0 or -1. */
int baton_exchange(struct baton *baton, enum role own, enum role first, turn_function turn,
		   void *argument);

void baton_barrier(struct baton *baton, enum role own);

#endif
