#include "tuner/plan.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"

/* A table's row for this number of nodes. */
struct ladder {
	const struct table *table;
	struct row row;
};

struct plan {
	size_t nodes, count;
	struct ladder ladders[];
};

static bool covers(const struct tables *tables, const struct table *table, size_t ranks,
		   size_t nodes)
{
	return nodes >= table_least_nodes(tables, table) &&
	       nodes <= table_most_nodes(tables, table) &&
	       (table->ranks_per_node == ANY_RANKS_PER_NODE ||
		ranks == nodes * table->ranks_per_node);
}

/* In integers, since hosts' maths libraries may round differently, and ranks must agree. */
static uint64_t interpolate(uint64_t before, uint64_t after, uint64_t position, uint64_t span)
{
	if (before == NO_END || after == NO_END)
		return MIN(before, after);
	return (before * (span - position) + after * position) / span;
}

struct row plan_row(const struct tables *tables, const struct table *table, size_t nodes)
{
	const struct row *row = &tables->rows[table->first_row];
	struct row result = { .least_nodes = nodes, .most_nodes = nodes };

	while (row->most_nodes < nodes)
		row++;
	for (uint32_t i = 0; i < table->column_count; i++)
		result.ends[i] = nodes >= row->least_nodes
					 ? row->ends[i]
					 : interpolate(row[-1].ends[i], row->ends[i],
						       nodes - row[-1].most_nodes,
						       row->least_nodes - row[-1].most_nodes);
	return result;
}

enum status plan_make(const struct tables *tables, size_t ranks, size_t nodes,
		      unsigned int left_out, struct plan **plan)
{
	const struct table *found[MAX_TABLES];
	size_t count = 0;

	*plan = NULL;
	for (uint32_t i = 0; i < tables->count; i++)
		if (!(left_out >> tables->tables[i].question.collective & 1) &&
		    covers(tables, &tables->tables[i], ranks, nodes))
			found[count++] = &tables->tables[i];
	if (!count)
		return STATUS_OK;

	/* Going on without a plan would make this rank choose unlike the others. */
	*plan = malloc(sizeof(struct plan) + count * sizeof(struct ladder));
	if (!*plan) {
		log_warn("cannot start the tuner: out of memory.");
		return STATUS_SYSTEM;
	}
	(*plan)->nodes = nodes;
	(*plan)->count = count;
	for (size_t i = 0; i < count; i++)
		(*plan)->ladders[i] =
			(struct ladder){ found[i], plan_row(tables, found[i], nodes) };
	return STATUS_OK;
}

static uint32_t climb(const struct ladder *ladder, uint64_t bytes)
{
	for (uint32_t i = 0; i < ladder->table->column_count; i++)
		if (bytes < ladder->row.ends[i])
			return ladder->table->answers[i];
	return LEAVE_TO_NCCL;
}

uint32_t plan_answer(const struct plan *plan, struct question question, uint64_t bytes)
{
	for (size_t i = 0; plan && i < plan->count; i++)
		if (question_equals(plan->ladders[i].table->question, question))
			return climb(&plan->ladders[i], bytes);
	return LEAVE_TO_NCCL;
}

bool plan_spans_nodes(const struct plan *plan)
{
	return plan->nodes > 1;
}
