#include "cli/check/pairing.h"

#include "cli/check/grading.h"
#include "cli/complain.h"

static bool is_free(const struct site_host *host, int round)
{
	const struct site_nic *run = &host->nics[host->rail_count];
	bool is_hopeless = run->grade > GRADE_UNTESTED && !run->wants_retest;

	return !host->pairs[round] && host->silent_runs < MAX_SILENT_RUNS && !is_hopeless;
}

static bool can_try(const struct site_host *one, const struct site_host *other, int rail)
{
	return !one->nics[rail].loopback_failure && !other->nics[rail].loopback_failure;
}

/* Any rail will do to learn whether a host runs in a pair at all. */
static bool wants_rail(const struct site_host *host, int rail)
{
	return host->nics[rail].wants_retest || host->silence;
}

static bool is_path_in_doubt(const struct pair *pair, int column)
{
	const struct path_record record = grading_path(pair, column);

	return record.failures == 1 && !record.passes;
}

static bool is_worth_trying(const struct pair *pair, int rail, int round)
{
	return round < SURVEY_ROUNDS || wants_rail(pair->listener, rail) ||
	       wants_rail(pair->client, rail) || is_path_in_doubt(pair, rail) ||
	       is_path_in_doubt(pair, pair->listener->rail_count);
}

/* Makes no pair of hosts that have nothing to try. */
static void join(struct site_host *listener, struct site_host *client, int round)
{
	int rails = listener->rail_count, wanted = 0;
	struct pair *pair = must(calloc(1, sizeof(*pair) + (rails + 1) * sizeof(*pair->attempts)));

	pair->listener = listener;
	pair->client = client;
	for (int rail = 0; rail < rails; rail++) {
		pair->attempts[rail].is_wanted =
			can_try(listener, client, rail) && is_worth_trying(pair, rail, round);
		wanted += pair->attempts[rail].is_wanted;
	}
	if (wanted && is_free(listener, round) && is_free(client, round))
		listener->pairs[round] = client->pairs[round] = pair;
	else
		free(pair);
}

/*
 * First neighbours, then hosts half the list apart, which likely crosses the spine. Of an odd
 * number, the last and then the first sit out, and those two meet in the third round.
 */
static void plan_survey(struct site_group *group, int round)
{
	struct site_host **hosts = group->hosts;
	size_t half = group->count / 2, odd = group->count % 2;

	for (size_t i = 0; round == 0 && i < half; i++)
		join(hosts[2 * i], hosts[2 * i + 1], round);
	for (size_t i = 0; round == 1 && i < half; i++)
		join(hosts[odd + half + i], hosts[odd + i], round);
	if (round == 2 && odd && half)
		join(hosts[0], hosts[group->count - 1], round);
}

static int count_meetings(const struct site_host *one, const struct site_host *other)
{
	int count = 0;

	for (int round = 0; round < MAX_ROUNDS; round++)
		count += one->pairs[round] && pair_partner(one->pairs[round], one) == other;
	return count;
}

/* A partner is worth most for rails that are good, then for answering, and then for being new. */
enum { WORTH_ANSWERING = MAX_ROUNDS + 1, WORTH_GOOD_RAIL = 2 * WORTH_ANSWERING };

static int worth_of(const struct site_host *partner, const struct site_host *suspect)
{
	int usable = 0, good = 0;

	for (int rail = 0; rail < suspect->rail_count; rail++) {
		if (wants_rail(suspect, rail) && can_try(suspect, partner, rail)) {
			usable++;
			good += partner->nics[rail].grade == GRADE_GOOD;
		}
	}
	if (!usable)
		return 0;
	return 1 + (partner->silence ? 0 : good * WORTH_GOOD_RAIL + WORTH_ANSWERING) + MAX_ROUNDS -
	       count_meetings(suspect, partner);
}

static struct site_host *choose_partner(const struct site_group *group, size_t index, int round)
{
	const struct site_host *suspect = group->hosts[index];
	struct site_host *chosen = NULL;
	int wanted = 0, best = 0;

	for (int rail = 0; rail < suspect->rail_count; rail++)
		wanted += wants_rail(suspect, rail);

	int ideal = 1 + wanted * WORTH_GOOD_RAIL + WORTH_ANSWERING + MAX_ROUNDS;

	for (size_t step = 1; wanted && step < group->count && best < ideal; step++) {
		struct site_host *partner = group->hosts[(index + step) % group->count];
		int worth = is_free(partner, round) ? worth_of(partner, suspect) : 0;

		if (worth > best) {
			best = worth;
			chosen = partner;
		}
	}
	return chosen;
}

/* A suspect listens in every other round, in case a firewall lets it connect but not listen. */
static void plan_suspects(struct site_group *group, int round)
{
	for (size_t i = 0; i < group->count; i++) {
		struct site_host *suspect = group->hosts[i];
		struct site_host *partner =
			is_free(suspect, round) ? choose_partner(group, i, round) : NULL;

		if (partner)
			join(round % 2 ? partner : suspect, round % 2 ? suspect : partner, round);
	}
}

/* Two good NICs that have failed with each other get a second trial. */
static void plan_paths(struct site_group *group, int round)
{
	for (size_t i = 0; i < group->count; i++) {
		for (int earlier = 0; earlier < round; earlier++) {
			const struct pair *pair = group->hosts[i]->pairs[earlier];

			if (pair && pair->listener == group->hosts[i])
				join(pair->listener, pair->client, round);
		}
	}
}

void pairing_plan(struct site_group *group, int round)
{
	if (round < SURVEY_ROUNDS) {
		plan_survey(group, round);
		return;
	}
	plan_suspects(group, round);
	plan_paths(group, round);
}
