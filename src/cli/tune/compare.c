#include "cli/tune/compare.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "cli/complain.h"
#include "cli/tune/flaws.h"
#include "tuner/table_text.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The sound runs of one candidate in one job. */
struct series {
	const struct run **runs;
	size_t count;
};

struct comparison {
	const struct runs *runs;
	struct tune_findings *findings;
	double min_gain;
	struct job job;
	char title[80];
	struct series series[CANDIDATES];
};

static bool is_of_job(const struct run *run, const struct job *job)
{
	return run->collective == job->collective && run->ranks == job->ranks &&
	       run->nodes == job->nodes;
}

/*
 * Wrong values bar a method everywhere. A hang or a failure bars it from every job that the run may
 * belong to, which its output can be too short to tell. The default cannot be barred, but nothing
 * is tuned where it gives wrong values.
 */
static bool bars(const struct run *run, const struct job *job)
{
	enum flaw flaw = flaw_of(run);
	bool may_belong =
		(run->collective == UNKNOWN_COLLECTIVE || run->collective == job->collective) &&
		(!run->ranks || run->ranks == job->ranks);

	if (run->candidate == DEFAULT)
		return flaw == FLAW_WRONG_VALUES && may_belong;
	return flaw == FLAW_WRONG_VALUES ||
	       ((flaw == FLAW_HANG || flaw == FLAW_FAILURE) && may_belong);
}

static bool has_other_type(struct comparison *comparison, const struct run *run)
{
	const struct series *defaults = &comparison->series[DEFAULT];

	for (size_t i = 0; i < defaults->count && !run->is_probe; i++) {
		const struct run *model = defaults->runs[i];

		if (model->is_probe || !strcmp(run->type, model->type))
			continue;
		tune_findings_add(comparison->findings,
				  (struct tune_finding){ "other-type", TUNE_WARNING, run->file,
							 .fix = "give every run the same -d" },
				  "a run of %s has the type %s, but the default has %s",
				  candidate_name(run->candidate), run->type, model->type);
		return true;
	}
	return false;
}

static void gather_series(struct comparison *comparison, uint32_t candidate)
{
	const struct runs *runs = comparison->runs;
	struct series *series = &comparison->series[candidate];

	*series = (struct series){ must(calloc(runs->count, sizeof(struct run *))), 0 };
	for (size_t i = 0; i < runs->count; i++) {
		const struct run *run = runs->items[i];

		if (run->candidate != candidate)
			continue;
		if (bars(run, &comparison->job)) {
			series->count = 0;
			return;
		}
		if (is_of_job(run, &comparison->job) && !flaw_of(run) &&
		    !has_other_type(comparison, run))
			series->runs[series->count++] = run;
	}
}

static void review_series(struct comparison *comparison, uint32_t candidate)
{
	const struct series *series = &comparison->series[candidate];
	bool is_confirmed = !candidate_is_method(candidate);
	size_t timed = 0;

	for (size_t i = 0; i < series->count; i++) {
		timed += !series->runs[i]->is_probe;
		is_confirmed |= series->runs[i]->choice_count || *series->runs[i]->algorithms;
	}
	if (timed < MIN_RUNS && (series->count || candidate == DEFAULT))
		tune_findings_add(
			comparison->findings,
			(struct tune_finding){
				"too-few-runs", TUNE_WARNING,
				.fix = "repeat the run, since noise cannot be judged otherwise" },
			"%s: %s has %zu of the %d sound runs that it needs", comparison->title,
			candidate_name(candidate), timed, MIN_RUNS);
	else if (timed && !is_confirmed)
		tune_findings_add(
			comparison->findings,
			(struct tune_finding){ "unconfirmed", TUNE_NOTE,
					       .fix = "save outputs with NCCL_DEBUG=INFO" },
			"%s: only the files' names say that %s ran", comparison->title,
			candidate_name(candidate));
}

static int by_value(const void *one, const void *other)
{
	return COMPARE(*(const double *)one, *(const double *)other);
}

static struct sample sample_of(const struct series *series, uint32_t candidate, uint64_t bytes)
{
	struct sample sample = { .ran = UNKNOWN_METHOD };
	double *times = must(calloc(series->count + 1, sizeof(double)));
	bool is_method = candidate_is_method(candidate), needs_proof = false, is_refuted = false;
	size_t count = 0;

	for (size_t i = 0; i < series->count; i++) {
		const struct run *run = series->runs[i];
		uint32_t ran = run_choice(run, bytes);

		if (ran != UNKNOWN_METHOD) {
			sample.ran = ran;
			is_refuted |= ran != candidate;
		}
		needs_proof |= run->is_ours || run->choice_count;
		times[count] = run->is_probe ? 0 : run_time(run, bytes);
		count += times[count] > 0;
	}
	if (count >= MIN_RUNS &&
	    !(is_method && needs_proof && (is_refuted || sample.ran != candidate))) {
		qsort(times, count, sizeof(double), by_value);
		sample.runs = count;
		sample.median = (times[(count - 1) / 2] + times[count / 2]) / 2;
		sample.least = times[0];
		sample.most = times[count - 1];
	}
	free(times);
	return sample;
}

/* A gain exceeds this noise if even the candidate's slowest run beats the default's fastest. */
static void weigh(struct sample *sample, const struct sample *usual, double min_gain)
{
	sample->gain = (usual->median - sample->median) / usual->median;
	sample->noise =
		(usual->median - usual->least + sample->most - sample->median) / usual->median;
	sample->gains = sample->most < usual->least && sample->gain >= min_gain;
}

static bool is_better(const struct sample *one, const struct sample *other)
{
	return one->gains != other->gains ? one->gains : one->median < other->median;
}

static void judge(struct point *point, uint32_t kept_before, double min_gain)
{
	const struct sample *usual = &point->samples[DEFAULT];

	point->best = DEFAULT;
	for (uint32_t candidate = 0; candidate < DEFAULT; candidate++) {
		struct sample *sample = &point->samples[candidate];

		if (!sample->runs)
			continue;
		weigh(sample, usual, min_gain);
		/* Whatever sets a method apart from itself is noise. */
		if (usual->ran != UNKNOWN_METHOD &&
		    (usual->ran == candidate || usual->ran == sample->ran))
			sample->gains = false;
		else if (point->best == DEFAULT || is_better(sample, &point->samples[point->best]))
			point->best = candidate;
	}
	point->is_kept = point->samples[point->best].gains;

	/* A table has few columns, so the method changes only for one that is clearly faster. */
	const struct sample *before = &point->samples[kept_before];

	if (before->gains && before->least <= point->samples[point->best].most)
		point->best = kept_before;
}

/* The default's next size above this one, or 0. */
static uint64_t next_size(const struct series *defaults, uint64_t bytes)
{
	uint64_t next = 0;

	for (size_t i = 0; i < defaults->count; i++)
		for (size_t j = 0; j < defaults->runs[i]->timing_count; j++) {
			uint64_t size = defaults->runs[i]->timings[j].bytes;

			if (size > bytes && (!next || size < next))
				next = size;
		}
	return next;
}

static void compare_sizes(struct comparison *comparison)
{
	struct job *job = &comparison->job;
	uint32_t kept = DEFAULT;

	for (uint64_t bytes = 0; (bytes = next_size(&comparison->series[DEFAULT], bytes));) {
		struct point point = { .bytes = bytes };

		for (uint32_t i = 0; i < CANDIDATES; i++)
			point.samples[i] = sample_of(&comparison->series[i], i, bytes);
		if (!point.samples[DEFAULT].runs)
			continue;
		judge(&point, kept, comparison->min_gain);
		kept = point.is_kept ? point.best : DEFAULT;
		job->points = must(reallocarray(job->points, job->point_count + 1, sizeof(point)));
		job->points[job->point_count++] = point;
	}
}

static bool has_rival(const struct job *job)
{
	for (size_t i = 0; i < job->point_count; i++)
		for (uint32_t candidate = 0; candidate < DEFAULT; candidate++)
			if (job->points[i].samples[candidate].runs)
				return true;
	return false;
}

static void compare_job(struct comparison *comparison, struct jobs *jobs)
{
	struct job *job = &comparison->job;

	snprintf(comparison->title, sizeof(comparison->title), "%s of %u ranks on %u nodes",
		 collective_name(job->collective), job->ranks, job->nodes);
	/* The default comes first, since the others are held against it. */
	for (int candidate = DEFAULT; candidate >= 0; candidate--) {
		gather_series(comparison, candidate);
		review_series(comparison, candidate);
	}
	compare_sizes(comparison);
	for (uint32_t candidate = 0; candidate < CANDIDATES; candidate++)
		free(comparison->series[candidate].runs);
	if (has_rival(job)) {
		jobs->items = must(reallocarray(jobs->items, jobs->count + 1, sizeof(*job)));
		jobs->items[jobs->count++] = *job;
		return;
	}
	if (job->point_count)
		tune_findings_add(
			comparison->findings,
			(struct tune_finding){ "no-rival", TUNE_WARNING,
					       .fix = "run some method at the default's sizes" },
			"%s: no method can be compared with the default", comparison->title);
	free(job->points);
}

static bool is_first_of_job(const struct runs *runs, size_t index, const struct job *job)
{
	for (size_t i = 0; i < index; i++)
		if (is_of_job(runs->items[i], job) && !flaw_of(runs->items[i]))
			return false;
	return true;
}

static int by_shape(const void *one, const void *other)
{
	const struct job *a = one, *b = other;

	if (a->collective != b->collective)
		return COMPARE(b->collective, a->collective);
	return COMPARE(a->ranks / a->nodes, b->ranks / b->nodes) ?: COMPARE(a->nodes, b->nodes);
}

void compare_runs(const struct runs *runs, double min_gain, struct jobs *jobs,
		  struct tune_findings *findings)
{
	for (size_t i = 0; i < runs->count; i++) {
		const struct run *run = runs->items[i];
		struct comparison comparison = { runs, findings, min_gain,
						 .job = { .collective = run->collective,
							  .ranks = run->ranks,
							  .nodes = run->nodes } };

		if (!flaw_of(run) && is_first_of_job(runs, i, &comparison.job))
			compare_job(&comparison, jobs);
	}
	if (jobs->count)
		qsort(jobs->items, jobs->count, sizeof(struct job), by_shape);
}

void jobs_free(struct jobs *jobs)
{
	for (size_t i = 0; i < jobs->count; i++)
		free(jobs->items[i].points);
	free(jobs->items);
}
