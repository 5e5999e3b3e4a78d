#include "cli/tune/merge.h"

#include "base/macros.h"
#include "cli/complain.h"
#include "cli/tune/baseline.h"
#include "tuner/plan.h"
#include "tuner/table_text.h"

/* Nothing is assumed between two sizes that are this many times apart. */
enum { WIDE_GAP = 5 };

/* A table of one row. Its count of columns goes on past what it can hold. */
struct ladder {
	struct table table;
	struct row row;
	uint32_t last_answer;
	uint64_t end;
};

/* The answer for the sizes from the ladder's end up to, but without, `end`. */
static void extend(struct ladder *ladder, uint32_t answer, uint64_t end)
{
	uint32_t *count = &ladder->table.column_count;

	if (end <= ladder->end)
		return;
	*count += !*count || answer != ladder->last_answer;
	ladder->last_answer = answer;
	ladder->end = end;
	if (*count <= MAX_COLUMNS) {
		ladder->table.answers[*count - 1] = answer;
		ladder->row.ends[*count - 1] = end;
	}
}

static void extend_as_usual(struct ladder *ladder, const struct ladder *usual, uint64_t end)
{
	for (uint32_t i = 0; i < usual->table.column_count; i++)
		extend(ladder, usual->table.answers[i], MIN(end, usual->row.ends[i]));
	if (end != NO_END)
		extend(ladder, LEAVE_TO_NCCL, end);
}

static bool holds_at(const struct point *point, uint32_t candidate)
{
	return point->samples[candidate].gains || point->samples[DEFAULT].ran == candidate;
}

/* The sizes between two measured ones get a method only if it is known to do no harm at both. */
static uint32_t answer_between(const struct point *lower, const struct point *upper)
{
	if (upper->bytes / WIDE_GAP >= lower->bytes)
		return DEFAULT;
	if (lower->is_kept && holds_at(upper, lower->best))
		return lower->best;
	return upper->is_kept && holds_at(lower, upper->best) ? upper->best : DEFAULT;
}

static struct ladder ladder_of(const struct job *job, const struct ladder *usual)
{
	struct ladder ladder = {
		.table = { .question = { TOPIC_METHOD, job->collective, 0 },
			   .ranks_per_node = job->ranks / job->nodes },
		.row = { .least_nodes = job->nodes, .most_nodes = job->nodes },
	};

	for (size_t i = 0; i < job->point_count; i++) {
		const struct point *point = &job->points[i];
		uint32_t below = i ? answer_between(point - 1, point) : DEFAULT;
		uint32_t above =
			i + 1 < job->point_count ? answer_between(point, point + 1) : DEFAULT;
		/* Beside such a gap the default has that method anyway, and naming it saves a
		 * column. */
		uint32_t here = point->is_kept ? point->best : below != DEFAULT ? below : above;

		if (below == DEFAULT && here == DEFAULT)
			continue;
		if (below == DEFAULT)
			extend_as_usual(&ladder, usual, point->bytes);
		else
			extend(&ladder, below, point->bytes);
		extend(&ladder, here, point->bytes + 1);
	}
	extend_as_usual(&ladder, usual, NO_END);
	return ladder;
}

static struct point *smallest_gain(const struct job *job)
{
	struct point *smallest = NULL;

	for (struct point *point = job->points; point < job->points + job->point_count; point++)
		if (point->is_kept && (!smallest || point->samples[point->best].gain <
							    smallest->samples[smallest->best].gain))
			smallest = point;
	return smallest;
}

static struct ladder fit_ladder(const struct job *job, const struct ladder *usual,
				struct tune_findings *findings)
{
	struct ladder ladder = ladder_of(job, usual);
	unsigned int dropped = 0;

	for (struct point *point;
	     ladder.table.column_count > MAX_COLUMNS && (point = smallest_gain(job)); dropped++) {
		point->is_kept = false;
		for (uint32_t candidate = 0; candidate < CANDIDATES; candidate++)
			point->samples[candidate].gains = false;
		ladder = ladder_of(job, usual);
	}
	if (dropped)
		tune_findings_add(
			findings,
			(struct tune_finding){ "too-many-columns", TUNE_NOTE, .file = NULL },
			"%s of %u ranks on %u nodes: a table has %d columns, so the smallest gains "
			"are left out, at %u sizes",
			collective_name(job->collective), job->ranks, job->nodes, MAX_COLUMNS,
			dropped);
	return ladder;
}

static bool add_table(struct tables *tables, const struct table *like)
{
	if (tables->count == MAX_TABLES)
		return false;

	struct table *table = &tables->tables[tables->count++];

	*table = *like;
	table->first_row = tables->row_count;
	table->row_count = 0;
	return true;
}

static bool add_row(struct tables *tables, struct row row)
{
	if (tables->row_count == MAX_ROWS)
		return false;
	tables->rows[tables->row_count++] = row;
	tables->tables[tables->count - 1].row_count++;
	return true;
}

/* Copies a table for these node counts. A cut between two rows becomes a row, so slopes stay. */
static bool copy_part(struct tables *to, const struct tables *from, const struct table *table,
		      uint32_t least, uint32_t most)
{
	least = MAX(least, table_least_nodes(from, table));
	most = MIN(most, table_most_nodes(from, table));
	if (least > most)
		return true;

	bool fits = add_table(to, table);
	uint32_t reached = 0;

	for (uint32_t i = 0; fits && i < table->row_count; i++) {
		struct row row = from->rows[table->first_row + i];

		row.least_nodes = MAX(row.least_nodes, least);
		row.most_nodes = MIN(row.most_nodes, most);
		if (row.least_nodes > row.most_nodes)
			continue;
		if (!reached && row.least_nodes > least)
			fits = add_row(to, plan_row(from, table, least));
		fits = fits && add_row(to, row);
		reached = row.most_nodes;
	}
	if (fits && !reached) {
		fits = add_row(to, plan_row(from, table, least));
		reached = least;
	}
	return fits && (reached == most || add_row(to, plan_row(from, table, most)));
}

struct merger {
	const struct tables *baseline;
	struct tables *tables;
	struct ladder *ladders; /* of the jobs that gain, in the jobs' order */
	size_t count;
};

static bool add_ladder(struct tables *tables, const struct ladder *ladder)
{
	return add_table(tables, &ladder->table) && add_row(tables, ladder->row);
}

/* Two tables may not cover the same job, so the default's leaves a hole for each measured one. */
static bool copy_around_ladders(const struct merger *merger, const struct table *table)
{
	uint32_t least = 1;

	for (size_t i = 0; i < merger->count; i++) {
		const struct ladder *ladder = &merger->ladders[i];

		if (!question_equals(ladder->table.question, table->question) ||
		    ladder->table.ranks_per_node != table->ranks_per_node)
			continue;
		if (!copy_part(merger->tables, merger->baseline, table, least,
			       ladder->row.least_nodes - 1))
			return false;
		least = ladder->row.least_nodes + 1;
	}
	return copy_part(merger->tables, merger->baseline, table, least, MAX_NODES);
}

static void add_job(struct merger *merger, const struct job *job, struct tune_findings *findings)
{
	const struct table *table =
		baseline_methods(merger->baseline, job->collective, job->ranks, job->nodes);
	struct ladder usual = { 0 };

	if (table)
		usual = (struct ladder){ .table = *table,
					 .row = plan_row(merger->baseline, table, job->nodes) };
	merger->ladders[merger->count] = fit_ladder(job, &usual, findings);
	merger->count += !!smallest_gain(job);
}

struct tables *merge_gains(const struct tables *baseline, struct jobs *jobs,
			   struct tune_findings *findings)
{
	struct merger merger = { baseline, must(calloc(1, sizeof(struct tables))),
				 must(calloc(jobs->count, sizeof(struct ladder))), 0 };
	bool fits = true;

	for (size_t i = 0; i < jobs->count; i++)
		add_job(&merger, &jobs->items[i], findings);
	for (size_t i = 0; fits && i < merger.count; i++)
		fits = add_ladder(merger.tables, &merger.ladders[i]);
	for (uint32_t i = 0; fits && i < baseline->count; i++)
		fits = copy_around_ladders(&merger, &baseline->tables[i]);
	free(merger.ladders);
	if (fits)
		return merger.tables;
	complain("these gains need more than the %d tables that a file may have. Fix: leave out "
		 "some node counts or collectives",
		 MAX_TABLES);
	free(merger.tables);
	return NULL;
}

struct tables *merge_trial(const struct tables *baseline, int collective, uint32_t candidate)
{
	struct tables *tables = must(calloc(1, sizeof(*tables)));
	struct ladder ladder = { .table.question = { TOPIC_METHOD, collective, 0 },
				 .row = { .least_nodes = 1, .most_nodes = MAX_NODES } };

	extend(&ladder, candidate, NO_END);
	add_ladder(tables, &ladder);
	for (uint32_t i = 0; i < baseline->count; i++)
		if (baseline->tables[i].question.topic != TOPIC_METHOD)
			copy_part(tables, baseline, &baseline->tables[i], 1, MAX_NODES);
	return tables;
}
