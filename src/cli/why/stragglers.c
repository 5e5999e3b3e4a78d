#include "cli/why/stragglers.h"

#include "base/macros.h"
#include "cli/array.h"
#include "cli/texts.h"

/* Shares of the time. Below these, the samples of a healthy job could show the same. */
#define LEAST_WAITED_FOR 0.25
#define LEAST_LATENESS 0.15

struct candidate {
	const struct rank *rank;
	const struct rank *waiter; /* who waits most for its host */
	double waited_for, lateness;
};

/* For each host, by its place in the cluster's list. For free(). */
static struct candidate *find_waiters(const struct job *job)
{
	struct candidate *hosts = must(calloc(job->cluster->node_count, sizeof(*hosts)));

	job_for_each(rank, job) {
		for (int i = 0; i < MOST_WAITED_FOR; i++) {
			const struct waited_for *wait = &rank->waited_for[i];
			const struct rank *peer = cluster_find_rank(job->cluster, wait->id);
			struct candidate *host =
				peer ? &hosts[peer->node - job->cluster->nodes] : NULL;

			if (host && wait->share > host->waited_for)
				*host = (struct candidate){ peer, rank, wait->share, 0 };
		}
	}
	return hosts;
}

static const struct membership *find_same(const struct rank *rank, const struct membership *wanted)
{
	for (const struct membership *at = rank->memberships;
	     at < rank->memberships + rank->membership_count; at++)
		if (at->id == wanted->id && at->ranks == wanted->ranks &&
		    (at->id || at->ordinal == wanted->ordinal))
			return at;
	return NULL;
}

/*
 * The share of the time by which it called its recent collectives later than its neighbour. Two
 * ranks of one host are read at one moment and by one clock.
 */
static double lateness_against(const struct membership *ours, const struct membership *theirs)
{
	double late = 0, span = 0;

	for (int i = 0; theirs && i < ours->recent_count; i++) {
		const struct collective *own = &ours->recent[i];
		const struct collective *other = membership_find(theirs, ours->count - (uint64_t)i);

		if (other && other->digest == own->digest) {
			late += other->seconds - own->seconds;
			span = MAX(span, other->seconds);
		}
	}
	return span > 0 ? late / span : 0;
}

static double lateness_of(const struct rank *rank, struct rank *const *neighbours, size_t count)
{
	double most = 0;

	for (const struct membership *at = rank->memberships;
	     at < rank->memberships + rank->membership_count; at++)
		for (size_t i = 0; i < count; i++)
			most = MAX(most, lateness_against(at, find_same(neighbours[i], at)));
	return most;
}

static bool is_late(const struct candidate *candidate)
{
	return candidate->lateness >= LEAST_LATENESS;
}

static int compare_candidates(const void *one, const void *other)
{
	const struct candidate *first = one, *second = other;

	return ORDER(is_late(second), is_late(first))
		       ?: ORDER(second->waited_for - second->rank->waiting_share,
				first->waited_for - first->rank->waiting_share);
}

static double most_waiting(struct rank *const *ranks, size_t count)
{
	double most = 0;

	for (size_t i = 0; i < count; i++)
		most = MAX(most, ranks[i]->waiting_share);
	return most;
}

/*
 * In a ring that the network holds up, every host is waited for, and each has a rank that only
 * sends. So a rank counts only if it is late, or if its whole host hardly waits.
 */
static bool add_candidates(struct candidate host, struct rank *const *ranks, size_t rank_count,
			   struct candidate **candidates, size_t *count)
{
	bool host_waits = most_waiting(ranks, rank_count) > host.waited_for / 2;
	size_t before = *count;

	for (size_t i = 0; i < rank_count && host.waited_for >= LEAST_WAITED_FOR; i++) {
		struct candidate candidate = { ranks[i], host.waiter, host.waited_for,
					       lateness_of(ranks[i], ranks, rank_count) };

		if (ranks[i]->waiting_share <= host.waited_for / 2 &&
		    (is_late(&candidate) || !host_waits))
			*APPEND(*candidates, *count) = candidate;
	}
	return *count > before;
}

static struct candidate *find_candidates(const struct job *job, size_t *count)
{
	struct candidate *hosts = find_waiters(job), *candidates = NULL;
	size_t host_count = 0;

	for (size_t first = 0, ranks; first < job->count; first += ranks) {
		ranks = job_ranks_on_node(job, first);
		host_count += add_candidates(hosts[job->ranks[first]->node - job->cluster->nodes],
					     job->ranks + first, ranks, &candidates, count);
	}
	free(hosts);
	/* What most hosts show is the job's own pattern. */
	if (2 * host_count > job->node_count)
		*count = 0;
	if (*count)
		qsort(candidates, *count, sizeof(*candidates), compare_candidates);
	return candidates;
}

static void blame(struct verdict *verdict, const struct candidate *candidate)
{
	const struct rank *rank = candidate->rank;

	verdict_blame(verdict, CAUSE_STRAGGLER, suspect_of_rank(rank, "is waited for most"));
	verdict_add_evidence(
		verdict, "%s has waited for %s %.0f%% of the time, and %s for the network %.0f%%.",
		rank_name(candidate->waiter), rank->node->name, 100 * candidate->waited_for,
		rank_name(rank), 100 * rank->waiting_share);
	if (is_late(candidate))
		verdict_add_evidence(
			verdict,
			"%s calls its collectives later than another rank of its host, by "
			"%.0f%% of the time.",
			rank_name(rank), 100 * candidate->lateness);
}

bool stragglers_blame(const struct job *job, struct verdict *verdict)
{
	size_t count = 0;
	struct candidate *candidates = find_candidates(job, &count);

	for (size_t i = 0; i < count && is_late(&candidates[i]) == is_late(candidates); i++)
		blame(verdict, &candidates[i]);
	if (verdict->suspect_count > 1)
		verdict_doubt(verdict,
			      "none of these ranks waits much on the network, and some may only "
			      "be waiting within their host");
	else if (count && !is_late(candidates))
		verdict_doubt(
			verdict,
			"it may be waiting within its host, or be the first stage of a pipeline");
	free(candidates);
	return count;
}
