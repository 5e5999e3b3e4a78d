#include "cli/why/lag.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "cli/texts.h"

bool lag_waits_on_network(const struct job *job, const struct rank *rank)
{
	rank_for_each_condition(condition, rank)
		if ((condition->state == WEFT_STATS_RECEIVING ||
		     condition->state == WEFT_STATS_LISTENING) &&
		    job_is_held_by(job, condition))
			return true;
	return false;
}

bool lag_is_seen(const struct job *job)
{
	job_for_each(rank, job)
		if (rank->lag.behind)
			return true;
	return false;
}

/*
 * A CPU calls collectives well ahead of its GPU. So a rank may be behind only because it waits for
 * a collective that all have called, and in which some GPU hangs. That is ruled out only for a rank
 * that would then be seen to wait for a message.
 */
void lag_mark(const struct job *job, const struct tally *tallies, size_t count, size_t ranks,
	      const char *next, const char *witness)
{
	uint64_t least = UINT64_MAX, most = 0;
	bool a_laggard_waits = false;
	size_t behind = 0;

	for (size_t i = 0; i < count; i++) {
		least = MIN(least, tallies[i].count);
		most = MAX(most, tallies[i].count);
	}
	for (const struct tally *at = tallies; at < tallies + count; at++) {
		behind += at->count == least;
		a_laggard_waits |=
			at->count == least && at->rank && lag_waits_on_network(job, at->rank);
	}

	const char *text = text_format("has not called %s, which %zu of the %zu ranks have%s", next,
				       MAX(ranks, count) - behind, MAX(ranks, count), witness);

	for (const struct tally *at = tallies; least < most && at < tallies + count; at++) {
		if (!at->rank)
			continue;

		struct lag *lag = &at->rank->lag;

		lag->is_ahead |= at->count > least;
		if (at->count > least)
			continue;
		lag->behind = lag->behind ?: text;
		lag->signature += hash_bytes(text, strlen(text));
		lag->is_doubtful |= a_laggard_waits || (least && !at->receives);
	}
}

static bool is_crossed(const struct rank *rank)
{
	return rank->lag.behind && rank->lag.is_ahead;
}

bool lag_blame_crossing(const struct job *job, struct verdict *verdict)
{
	const struct rank *sides[2] = { 0 };
	size_t counts[3] = { 0 }; /* of the two sides, and of any others */

	job_for_each(rank, job) {
		size_t side = 0;

		if (rank->lag.behind && !rank->lag.is_ahead)
			return false;
		if (!is_crossed(rank))
			continue;
		while (side < 2 && sides[side] && sides[side]->lag.signature != rank->lag.signature)
			side++;
		if (side < 2)
			sides[side] = sides[side] ?: rank;
		counts[side]++;
	}
	if (!sides[1])
		return false;

	const struct rank *odd =
		counts[2] || counts[0] == counts[1] ? NULL : sides[counts[1] < counts[0]];

	job_for_each(rank, job)
		if (is_crossed(rank) && (!odd || rank->lag.signature == odd->lag.signature))
			verdict_blame(
				verdict, CAUSE_DIFFERENT_COLLECTIVES,
				suspect_of_rank(rank, "calls its collectives in another order"));
	for (int side = 0; side < 2; side++)
		verdict_add_evidence(verdict, "%s %s.", rank_name(sides[side]),
				     sides[side]->lag.behind);
	if (!odd)
		verdict_doubt(verdict,
			      "each of these ranks has called a collective that another has "
			      "not, and no side is in the minority");
	return true;
}
