/* What the tables say for one communicator. It depends on nothing that ranks do not share. */
#ifndef WEFT_TUNER_PLAN_H
#define WEFT_TUNER_PLAN_H

#include "base/status.h"
#include "tuner/table.h"

struct plan;

/*
 * The plan is for free(), and NULL if no table covers the communicator. The tables outlive it.
 * `left_out` has a bit for each collective whose tables do not count.
 */
enum status plan_make(const struct tables *tables, size_t ranks, size_t nodes,
		      unsigned int left_out, struct plan **plan);

/* LEAVE_TO_NCCL where there is no answer. The plan may be NULL. */
uint32_t plan_answer(const struct plan *plan, struct question question, uint64_t bytes);

/* The row that a table gives a number of nodes within its range, interpolated if need be. */
struct row plan_row(const struct tables *tables, const struct table *table, size_t nodes);

bool plan_spans_nodes(const struct plan *plan);

#endif
