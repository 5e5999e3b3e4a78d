#include "cli/why/collectives.h"

#include <inttypes.h>

#include "base/macros.h"
#include "cli/array.h"
#include "cli/texts.h"
#include "cli/why/lag.h"

struct communicator {
	const struct member *members, *end;
	size_t ranks;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument. */
#define for_each_member(at, communicator) \
	for (const struct member *at = (communicator)->members; at < (communicator)->end; at++)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool spans_job(const struct job *job, const struct membership *membership)
{
	return !membership->id && membership->ranks > 0 && (size_t)membership->ranks == job->size &&
	       membership->spans_hosts == (job->node_count > 1);
}

static size_t count_spanning(const struct job *job, const struct rank *rank, int before_ordinal)
{
	size_t count = 0;

	for (size_t i = 0; i < rank->membership_count; i++)
		count += spans_job(job, &rank->memberships[i]) &&
			 rank->memberships[i].ordinal < before_ordinal;
	return count;
}

/* Before NCCL 2.28 there are no ids. But all ranks make those that span the job in one order. */
static bool can_number_spanning(const struct job *job)
{
	job_for_each(rank, job)
		if (count_spanning(job, rank, INT32_MAX) !=
		    count_spanning(job, job->ranks[0], INT32_MAX))
			return false;
	return true;
}

static int compare_members(const void *one, const void *other)
{
	const struct member *first = one, *second = other;

	return ORDER(first->key, second->key) ?: ORDER(first->rank->rank, second->rank->rank);
}

static struct collectives list_members(const struct job *job)
{
	struct collectives collectives = { 0 };
	bool numbers_spanning = can_number_spanning(job);

	job_for_each(rank, job) {
		collectives.is_incomplete |= rank->has_unlisted_communicators;
		for (size_t i = 0; i < rank->membership_count; i++) {
			const struct membership *membership = &rank->memberships[i];
			uint64_t key = numbers_spanning && spans_job(job, membership)
					       ? 1 + count_spanning(job, rank, membership->ordinal)
					       : membership->id;

			if (key)
				*APPEND(collectives.members, collectives.count) =
					(struct member){ key, rank, membership };
		}
	}
	if (collectives.count)
		qsort(collectives.members, collectives.count, sizeof(struct member),
		      compare_members);
	return collectives;
}

/* Begin with an empty one. Returns false after the last. */
static bool next_communicator(const struct collectives *collectives, struct communicator *next)
{
	if (!collectives->count)
		return false;

	const struct member *last = collectives->members + collectives->count;

	next->members = next->end = next->end ?: collectives->members;
	while (next->end < last && next->end->key == next->members->key)
		next->end++;
	if (next->members == last)
		return false;
	next->ranks = (size_t)MAX(next->members->membership->ranks, next->end - next->members);
	return true;
}

static const char *name_communicator(const struct communicator *communicator)
{
	uint64_t id = communicator->members->membership->id;

	return id ? text_format("communicator %016" PRIx64, id)
		  : text_format("the job's communicator %" PRIu64, communicator->members->key);
}

static const char *name_collective(const struct collective *collective)
{
	return text_format("%s of %" PRIu64 " bytes", collective->type, collective->bytes);
}

static const struct member *find_extreme(const struct communicator *communicator, int sign)
{
	const struct member *found = communicator->members;

	for_each_member(member, communicator)
		if (sign * ORDER(member->membership->count, found->membership->count) > 0)
			found = member;
	return found;
}

/*
 * The reports of two hosts are not of the same moment. So the time counts only as far as it had
 * passed at both.
 */
static double seconds_behind(const struct member *hindmost, const struct member *foremost)
{
	const struct membership *ahead = foremost->membership;

	if (!ahead->recent_count || ahead->count == hindmost->membership->count)
		return 0;

	const struct collective *next = membership_find(ahead, hindmost->membership->count + 1)
						?: &ahead->recent[ahead->recent_count - 1];

	return next->seconds - MAX(foremost->rank->node->time - hindmost->rank->node->time, 0);
}

/* A member whose digest at that number is that of most, if any is. */
static const struct member *vote(const struct communicator *communicator, uint64_t number)
{
	const struct member *leader = NULL;
	uint32_t leading = 0;
	size_t lead = 0;

	for_each_member(member, communicator) {
		const struct collective *collective = membership_find(member->membership, number);

		if (collective && !lead) {
			leader = member;
			leading = collective->digest;
		}
		if (collective)
			lead += collective->digest == leading ? 1 : -1;
	}
	return leader;
}

/*
 * The earliest that is still known. 0 if they agree at that number, or one has gone too far past
 * it.
 */
static uint64_t first_difference(const struct member *one, const struct member *other,
				 uint64_t number)
{
	uint64_t first = 0;

	for (; number; number--) {
		const struct collective *ours = membership_find(one->membership, number);
		const struct collective *theirs = membership_find(other->membership, number);

		if (!ours || !theirs || ours->digest == theirs->digest)
			break;
		first = number;
	}
	return first;
}

static bool histories_differ(const struct communicator *communicator, uint64_t number)
{
	const struct member *usual = vote(communicator, number);

	for_each_member(member, communicator)
		if (usual && first_difference(member, usual, number))
			return true;
	return false;
}

static void mark_lag(struct job *job, const struct communicator *communicator)
{
	const struct member *hindmost = find_extreme(communicator, -1);
	const struct member *foremost = find_extreme(communicator, 1);
	double seconds = seconds_behind(hindmost, foremost);

	/* Counts say nothing once the ranks have called different things. */
	if (seconds < job->patience || histories_differ(communicator, hindmost->membership->count))
		return;

	uint64_t number = hindmost->membership->count + 1;
	const struct collective *next = membership_find(foremost->membership, number);
	size_t count = (size_t)(communicator->end - communicator->members);
	struct tally *tallies = must(calloc(count, sizeof(*tallies)));

	for (size_t i = 0; i < count; i++)
		tallies[i] = (struct tally){ communicator->members[i].rank,
					     communicator->members[i].membership->count,
					     communicator->members[i].membership->receives };
	lag_mark(job, tallies, count, count,
		 text_format("collective %" PRIu64 "%s of %s", number,
			     next ? text_format(" (%s)", name_collective(next)) : "",
			     name_communicator(communicator)),
		 "");
	job->longest_wait = MAX(job->longest_wait, seconds);
	free(tallies);
}

struct collectives collectives_compare(struct job *job)
{
	struct collectives collectives = list_members(job);

	for (struct communicator at = { 0 }; next_communicator(&collectives, &at);) {
		collectives.is_incomplete |= (size_t)(at.end - at.members) < at.ranks;
		mark_lag(job, &at);
	}
	return collectives;
}

static void blame_member(const struct communicator *communicator, struct verdict *verdict,
			 const struct member *odd, const struct member *usual, uint64_t number)
{
	const struct collective *ours = membership_find(odd->membership, number);
	const struct collective *theirs = membership_find(usual->membership, number);

	if (number > 1 && !(membership_find(odd->membership, number - 1) &&
			    membership_find(usual->membership, number - 1))) {
		verdict_blame(
			verdict, CAUSE_DIFFERENT_COLLECTIVES,
			suspect_of_rank(odd->rank, "has at some time called other collectives"));
		verdict_add_evidence(verdict,
				     "%s and %s differ before collective %" PRIu64 " of %s.",
				     rank_name(odd->rank), rank_name(usual->rank), number,
				     name_communicator(communicator));
		verdict_doubt(verdict,
			      "the difference is not among the latest collectives, so it may be "
			      "harmless, as when only some ranks use CUDA graphs");
		return;
	}
	verdict_blame(verdict, CAUSE_DIFFERENT_COLLECTIVES,
		      suspect_of_rank(odd->rank, text_format("is in a different collective: %s",
							     name_collective(ours))));
	verdict_add_evidence(verdict, "collective %" PRIu64 " of %s is %s for %s, but %s for %s.",
			     number, name_communicator(communicator), name_collective(ours),
			     rank_name(odd->rank), name_collective(theirs), rank_name(usual->rank));
}

/* Compares at the latest collective that all have called. */
static bool blame_difference(const struct communicator *communicator, struct verdict *verdict)
{
	uint64_t number = find_extreme(communicator, -1)->membership->count;
	const struct member *usual = vote(communicator, number);
	size_t odd = 0, agreeing = 0;

	if (!usual)
		return false;
	for_each_member(member, communicator) {
		uint64_t first = first_difference(member, usual, number);

		if (first)
			blame_member(communicator, verdict, member, usual, first);
		odd += first != 0;
		agreeing += !first && membership_find(member->membership, number);
	}
	if (odd && 2 * agreeing > communicator->ranks) {
		verdict_add_evidence(verdict, "%zu of its %zu ranks agree with each other.",
				     agreeing, communicator->ranks);
	} else if (odd) {
		for_each_member(member, communicator)
			if (!first_difference(member, usual, number))
				verdict_blame(
					verdict, CAUSE_DIFFERENT_COLLECTIVES,
					suspect_of_rank(member->rank, "is on the other side"));
		verdict_doubt(verdict, "the ranks disagree, and no side is in the majority");
	}
	return odd;
}

bool collectives_blame_difference(const struct collectives *collectives, struct verdict *verdict)
{
	for (struct communicator at = { 0 }; next_communicator(collectives, &at);)
		if (blame_difference(&at, verdict))
			return true;
	return false;
}
