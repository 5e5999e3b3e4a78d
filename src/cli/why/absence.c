#include "cli/why/absence.h"

#include "base/macros.h"
#include "cli/array.h"
#include "cli/texts.h"
#include "cli/why/lag.h"

enum { WITNESSES = 3, MAX_MISSING = 1 << 20 };

#define LONGEST_DETECTION 15.0 /* seconds from a death until a NIC times out */

static void add_witnesses(const struct job *job, struct verdict *verdict)
{
	int left = WITNESSES;

	job_for_each(rank, job)
		rank_for_each_condition(condition, rank)
			if (condition->peer && job_rank_is_halted(job, condition->peer) &&
			    left-- > 0)
				verdict_add_condition(verdict, job, rank, condition);
}

bool absence_blame_stopped(const struct job *job, struct verdict *verdict)
{
	job_for_each(rank, job) {
		if (!job_rank_is_halted(job, rank))
			continue;
		verdict_blame(verdict, CAUSE_STOPPED,
			      suspect_of_rank(rank, rank->is_stopped
							    ? "is stopped by a signal or a debugger"
							    : "is frozen, or stuck in the kernel"));
		if (verdict->suspect_count > WITNESSES)
			continue;
		if (rank->is_stopped)
			verdict_add_evidence(verdict, "%s shows process %d as stopped.",
					     text_format("/proc on %s", rank->node->name),
					     rank->pid);
		else
			verdict_add_evidence(verdict, "weft has not run in %s for %.0f s.",
					     rank_name(rank), rank->halted_seconds);
	}
	add_witnesses(job, verdict);
	return verdict->cause;
}

/* A rank's condition with a peer that no host has reported. */
struct sighting {
	const struct rank *witness;
	const struct condition *condition;
};

struct sightings {
	struct sighting *all; /* by peer, and of each peer the most telling first */
	size_t count;
};

static int compare_sightings(const void *one, const void *other)
{
	const struct condition *first = ((const struct sighting *)one)->condition;
	const struct condition *second = ((const struct sighting *)other)->condition;

	return ORDER(first->peer_id, second->peer_id) ?: ORDER(first->state, second->state)
						       ?: ORDER(second->seconds, first->seconds);
}

static struct sightings find_sightings(const struct job *job)
{
	struct sightings sightings = { 0 };

	job_for_each(rank, job)
		rank_for_each_condition(condition, rank)
			if (condition->peer_id && !condition->peer &&
			    condition->state != WEFT_STATS_OWN_NIC_FAILED &&
			    job_is_held_by(job, condition))
				*APPEND(sightings.all, sightings.count) =
					(struct sighting){ rank, condition };
	if (sightings.count)
		qsort(sightings.all, sightings.count, sizeof(*sightings.all), compare_sightings);
	return sightings;
}

static bool is_first_of_peer(const struct sightings *sightings, size_t index)
{
	return !index || sightings->all[index].condition->peer_id !=
				 sightings->all[index - 1].condition->peer_id;
}

/* A wait alone shows nothing: the peer answers keepalives, or there would be more to tell. */
static bool shows_loss(const struct condition *condition)
{
	return condition->state <= WEFT_STATS_PATH_SILENT ||
	       condition->state == WEFT_STATS_PEER_LEFT;
}

/* A host that could not be asked, or was not, and that its peers cannot reach either. */
static bool shows_dead_host(const struct job *job, const struct condition *condition)
{
	const struct node *node = cluster_find_node(job->cluster, condition->peer_host);

	if (node && node->has_answered)
		return false;
	return condition->state == WEFT_STATS_PATH_FAILED ||
	       condition->state == WEFT_STATS_PATH_SILENT ||
	       (node && condition->state == WEFT_STATS_PEER_GONE);
}

static int compare_hosts(const void *one, const void *other)
{
	const struct sighting *first = one, *second = other;

	return strcmp(first->condition->peer_host, second->condition->peer_host)
		       ?: compare_sightings(one, other);
}

/* The sightings are of one host. */
static void blame_host(const struct job *job, struct verdict *verdict,
		       const struct sightings *sightings)
{
	const struct condition *first = sightings->all->condition;
	const struct node *node = cluster_find_node(job->cluster, first->peer_host);
	bool has_two_witnesses = false;
	struct suspect host = suspect_of_peer(job, first, "is down, or cut off");

	host.rank = host.pid = -1;
	verdict_blame(verdict, CAUSE_DEAD_HOST, host);
	if (node)
		verdict_add_evidence(verdict, "%s gave no report: %s.", node->name, node->problem);
	for (size_t i = 0; i < sightings->count; i++) {
		has_two_witnesses |=
			sightings->all[i].witness->node != sightings->all->witness->node;
		if (i < WITNESSES)
			verdict_add_condition(verdict, job, sightings->all[i].witness,
					      sightings->all[i].condition);
	}
	if (!node && !has_two_witnesses)
		verdict_doubt(verdict,
			      text_format("there is no report from it, and only %s has failed to "
					  "reach it, whose own NIC may be at fault",
					  sightings->all->witness->node->name));
}

static bool blame_hosts(const struct job *job, struct verdict *verdict, const struct sightings *all)
{
	struct sightings lost = { 0 };

	for (size_t i = 0; i < all->count; i++)
		if (shows_dead_host(job, all->all[i].condition))
			*APPEND(lost.all, lost.count) = all->all[i];
	if (lost.count)
		qsort(lost.all, lost.count, sizeof(*lost.all), compare_hosts);
	for (size_t first = 0, end = 0; first < lost.count; first = end) {
		while (end < lost.count &&
		       lost.all[end].condition->peer_host == lost.all[first].condition->peer_host)
			end++;
		blame_host(job, verdict, &(struct sightings){ lost.all + first, end - first });
	}
	if (verdict->suspect_count > 1)
		verdict_doubt(verdict,
			      "several hosts are out of reach, so the fault may lie between them "
			      "and the rest");
	free(lost.all);
	return lost.count;
}

static void blame_lost_peers(const struct job *job, struct verdict *verdict,
			     const struct sightings *sightings, bool those_that_left)
{
	for (size_t i = 0; i < sightings->count; i++) {
		const struct condition *condition = sightings->all[i].condition;

		if (!is_first_of_peer(sightings, i) || !shows_loss(condition) ||
		    (condition->state == WEFT_STATS_PEER_LEFT) != those_that_left)
			continue;
		verdict_blame(verdict, CAUSE_DEAD_RANK,
			      suspect_of_peer(job, condition,
					      those_that_left
						      ? "has closed its connections and ended"
						      : "is dead"));
		verdict_add_condition(verdict, job, sightings->all[i].witness, condition);
	}
}

/* The host that has fewer of the job's ranks than the rest, if there is just one. */
static const char *find_short_host(const struct job *job)
{
	size_t usual = 0, short_hosts = 0;
	const char *name = "";

	for (size_t i = 0, count; i < job->count; i += count)
		usual = MAX(usual, (count = job_ranks_on_node(job, i)));
	for (size_t i = 0, count; i < job->count; i += count) {
		count = job_ranks_on_node(job, i);
		if (count < usual && short_hosts++ == 0)
			name = job->ranks[i]->node->name;
	}
	return short_hosts == 1 && job->size == usual * job->node_count ? name : "";
}

/* One that has no peer on the network leaves only a gap in the numbers. */
static void blame_gaps(const struct job *job, struct verdict *verdict, enum cause cause,
		       const char *reason)
{
	size_t size = MIN(job->size, MAX_MISSING), listed = verdict->suspect_count;
	bool *is_known = must(calloc(size, sizeof(*is_known)));
	const char *host = find_short_host(job);

	for (size_t i = 0; i < job->count + listed; i++) {
		int number = i < job->count ? job->ranks[i]->rank
					    : verdict->suspects[i - job->count].rank;

		if (number >= 0 && (size_t)number < size)
			is_known[number] = true;
	}
	for (size_t i = 0; i < size && job->size > job->count; i++)
		if (!is_known[i])
			verdict_blame(verdict, cause,
				      (struct suspect){ (int)i, -1, host, "", reason });
	free(is_known);
}

static bool all_hosts_are_whole(const struct cluster *cluster)
{
	for (size_t i = 0; i < cluster->node_count; i++)
		if (cluster->nodes[i].problem)
			return false;
	return true;
}

/* Without these signs, ranks that are missing may only be on hosts that nobody asked. */
static bool gaps_are_deaths(const struct job *job, const struct sightings *sightings)
{
	for (size_t i = 0; i < sightings->count; i++)
		if (!shows_loss(sightings->all[i].condition) && is_first_of_peer(sightings, i))
			return false;
	return all_hosts_are_whole(job->cluster) && *find_short_host(job);
}

/* A watchdog ends the ranks that wait, and spares the one that they wait for. */
static void blame_survivors(const struct job *job, struct verdict *verdict)
{
	job_for_each(rank, job)
		verdict_blame(
			verdict, CAUSE_UNCLEAR,
			suspect_of_rank(rank,
					"is still there, so the others may have given up on it"));
}

bool absence_came_late(const struct job *job)
{
	struct sightings sightings = find_sightings(job);
	double earliest = -1;

	for (size_t i = 0; i < sightings.count; i++)
		if (shows_loss(sightings.all[i].condition))
			earliest = MAX(earliest, sightings.all[i].condition->seconds);
	free(sightings.all);
	return earliest < 0 ? lag_is_seen(job) : job->longest_wait - earliest > LONGEST_DETECTION;
}

bool absence_blame_dead(const struct job *job, struct verdict *verdict)
{
	struct sightings sightings = find_sightings(job);

	if (!blame_hosts(job, verdict, &sightings)) {
		blame_lost_peers(job, verdict, &sightings, false);
		blame_lost_peers(job, verdict, &sightings, true);
		if (gaps_are_deaths(job, &sightings))
			blame_gaps(job, verdict, CAUSE_DEAD_RANK,
				   "has ended, or never started weft");
		else if (verdict->cause)
			blame_gaps(job, verdict, CAUSE_DEAD_RANK, "is in no report");
		if (verdict->suspect_count > job->count)
			blame_survivors(job, verdict);
		if (verdict->suspect_count > 1)
			verdict_doubt(verdict,
				      "several ranks are missing, and the end of one may have "
				      "ended the others");
	}
	if (verdict->cause && job->size > job->count)
		verdict_add_evidence(verdict, "the hosts report %zu of the job's %zu ranks.",
				     job->count, job->size);
	free(sightings.all);
	return verdict->cause;
}

bool absence_blame_unseen(const struct job *job, struct verdict *verdict)
{
	struct sightings sightings = find_sightings(job);
	size_t before = verdict->suspect_count;

	for (size_t i = 0; i < sightings.count; i++) {
		const struct sighting *sighting = &sightings.all[i];

		if (!is_first_of_peer(&sightings, i))
			continue;
		verdict_blame(verdict, CAUSE_UNSEEN,
			      suspect_of_peer(job, sighting->condition,
					      "is waited for, and is in no report"));
		verdict_add_condition(verdict, job, sighting->witness, sighting->condition);
	}
	free(sightings.all);
	blame_gaps(job, verdict, CAUSE_UNSEEN, "is in no report");
	if (verdict->suspect_count > before)
		verdict_doubt(verdict,
			      "some ranks are in no report, so the waits cannot be followed "
			      "to their end");
	return verdict->suspect_count > before;
}
