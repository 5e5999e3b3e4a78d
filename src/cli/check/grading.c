#include "cli/check/grading.h"

#include <stdint.h>

#include "base/macros.h"
#include "cli/array.h"

/* Of what the same rail reaches on other hosts. A link at half its width must fall below it. */
enum { LEAST_PERCENT = 60 };
/* Between rails. Wide, since host memory on the other socket is slower to reach. */
enum { RAIL_FACTOR = 3 };
enum { WITNESSES = 2 };

static int compare_speeds(const void *one, const void *other)
{
	return ORDER(*(const int *)one, *(const int *)other);
}

/* The upper one, of the speeds that are not 0. It sorts them. */
static int median_speed(int *speeds, size_t count)
{
	size_t zeros = 0;

	qsort(speeds, count, sizeof(*speeds), compare_speeds);
	while (zeros < count && !speeds[zeros])
		zeros++;
	return zeros < count ? speeds[(zeros + count) / 2] : 0;
}

/* For a rail that is slow on most hosts, as it is on both of two if one has a weak NIC. */
static int median_of_like_rails(const struct site_group *group, const int *medians, int rail)
{
	const struct site_nic *nics = group->hosts[0]->nics;
	int *like = must(calloc(group->rail_count, sizeof(*like)));

	for (int other = 0; other < group->rail_count; other++)
		like[other] =
			nics[other].stated_mbps == nics[rail].stated_mbps ? medians[other] : 0;

	int median = median_speed(like, group->rail_count);

	free(like);
	return median;
}

/* A norm stays once it is set. Retests have the network to themselves, and would raise it. */
static void set_norms(struct site_group *group)
{
	int *speeds = must(calloc(group->count, sizeof(*speeds)));
	int *medians = must(calloc(group->rail_count, sizeof(*medians)));

	for (int rail = 0; rail < group->rail_count; rail++) {
		for (size_t i = 0; i < group->count; i++)
			speeds[i] = group->hosts[i]->nics[rail].best_mbps;
		medians[rail] = median_speed(speeds, group->count);
	}
	for (int rail = 0; rail < group->rail_count; rail++) {
		struct norm *norm = &group->norms[rail];
		int own = medians[rail], like = median_of_like_rails(group, medians, rail);

		if (norm->usual_mbps)
			continue;
		norm->usual_mbps = own < like / RAIL_FACTOR ? like : own;
		norm->least_mbps =
			MAX((int)((int64_t)own * LEAST_PERCENT / 100), like / RAIL_FACTOR);
	}
	free(medians);
	free(speeds);
}

static bool is_good(const struct site_host *host, int column)
{
	int best = host->nics[column].best_mbps;

	return best && best >= host->group->norms[column].least_mbps;
}

static void add_witness(struct record *record, const struct site_host *partner)
{
	for (int i = 0; i < record->witness_count; i++)
		if (record->witnesses[i] == partner)
			return;
	record->witnesses[record->witness_count++] = partner;
}

struct record grading_record(const struct site_host *host, int column)
{
	struct record record = { 0 };

	for (int round = 0; round < MAX_ROUNDS; round++) {
		const struct pair *pair = host->pairs[round];

		if (!pair || (!pair->attempts[column].mbps && !pair->attempts[column].failure))
			continue;
		record.trials++;
		record.retests += round >= SURVEY_ROUNDS;
		record.failure = pair->attempts[column].failure ?: record.failure;
		if (is_good(pair_partner(pair, host), column)) {
			record.witnessed_retests += round >= SURVEY_ROUNDS;
			add_witness(&record, pair_partner(pair, host));
		}
	}
	return record;
}

struct path_record grading_path(const struct pair *pair, int column)
{
	struct path_record record = { 0 };

	if (!is_good(pair->listener, column) || !is_good(pair->client, column))
		return record;
	for (int round = 0; round < MAX_ROUNDS; round++) {
		const struct pair *other = pair->listener->pairs[round];

		if (!other || pair_partner(other, pair->listener) != pair->client)
			continue;
		record.passes += other->attempts[column].mbps > 0;
		record.failures += other->attempts[column].failure != NULL;
		record.failure = other->attempts[column].failure ?: record.failure;
	}
	return record;
}

static void grade(struct site_host *host, int column)
{
	struct site_nic *nic = &host->nics[column];
	const struct record record = grading_record(host, column);
	/* A busy host can seem slow for a while, but hardly dead. */
	int retests = nic->best_mbps ? 2 : 1;

	nic->wants_retest = false;
	if (nic->loopback_failure)
		return;
	if (is_good(host, column)) {
		nic->grade = GRADE_GOOD;
	} else if (record.witness_count >= WITNESSES && record.witnessed_retests >= retests) {
		nic->grade = nic->best_mbps ? GRADE_SLOW : GRADE_DEAD;
	} else {
		nic->grade = record.trials ? GRADE_UNSURE : GRADE_UNTESTED;
		nic->wants_retest =
			record.retests < retests || host->group->norms[column].good_count;
	}
}

void grading_update(struct site_group *group)
{
	set_norms(group);
	for (int column = 0; column <= group->rail_count; column++) {
		group->norms[column].good_count = 0;
		for (size_t i = 0; i < group->count; i++)
			group->norms[column].good_count += is_good(group->hosts[i], column);
		for (size_t i = 0; i < group->count; i++)
			grade(group->hosts[i], column);
	}
}
