/*
 * One run of a group of two ranks, which both follow the same scenario. After its first error a
 * rank's further steps do nothing, and it aborts. The other must then finish or fail by itself.
 */
#ifndef SWEEP_PAIR_H
#define SWEEP_PAIR_H

#include "support/rma.h"

struct window {
	struct buffer buffer;
	void *handle; /* NULL unless it is registered */
	bool is_poisoned;
};

/* Then each rank deregisters and closes, after which its memory must stay as it is. */
void pair_run(void (*scenario)(void));
int pair_rank(void);
bool pair_has_failed(void);

/* Waits until the other rank has come as far, or has ended. */
void pair_meet(void);

/* These meet first. The ranks are alike, so only rank 0 has faults. */
void pair_begin_faults(void);
void pair_end_faults(void);

/* All from init to createContext. */
void pair_connect(void);

/* The memory starts as zeros. */
struct window *pair_register(int memory, size_t size, int flags);

void pair_post(struct rma_call call);

/* Makes passes until no request is open; until the word is not 0, which it returns; or a few. */
void pair_drain(void);
uint64_t pair_await_word(const struct window *window, size_t offset);
void pair_linger(void);

uint64_t pair_peek_word(const struct window *window, size_t offset);

/* Closes the group with its windows and requests open, as NCCL may on an abort. */
void pair_abort(void);

#endif
