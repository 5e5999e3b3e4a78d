/*
 * Waiting. What must happen is awaited without a limit, since the runner ends a case that hangs.
 * What must not happen is given a moment; a slow machine can only make that check weaker.
 */
#ifndef SUPPORT_WAIT_H
#define SUPPORT_WAIT_H

#include <stdbool.h>
#include <stdint.h>

struct period {
	int64_t end_ms;
};

int64_t now_ms(void);

struct period period_of(int64_t milliseconds);
struct period moment(void);

/* Also gives up the processor, which the other side may be waiting for. */
bool period_lasts(struct period period);

#endif
