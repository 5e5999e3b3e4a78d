/*
 * The host's copy of GPU words that only signals change. With it, publishing needs no read. Groups
 * that register the same range share one. A word is guarded by its claim in rma/publish.c.
 */
#ifndef WEFT_TRANSPORT_RMA_TOTALS_H
#define WEFT_TRANSPORT_RMA_TOTALS_H

#include <stddef.h>
#include <stdint.h>

#include "base/list.h"

struct totals {
	uint64_t *words; /* by offset; they start at 0 */
	const void *start;
	size_t size;
	unsigned int references;
	struct list link;
};

/* NULL without memory. Any thread may call these. */
struct totals *totals_acquire(const void *start, size_t size);

/* Accepts NULL. */
void totals_release(struct totals *totals);

#endif
