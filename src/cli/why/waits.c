#include "cli/why/waits.h"

#include "cli/array.h"
#include "cli/texts.h"
#include "cli/why/lag.h"

enum { WITNESSES = 3 };

struct standing {
	const struct rank *rank;
	enum freedom freedom;
	size_t neighbours;
	/* The ranks that wait to send to it, and all that wait for it. */
	size_t senders, waiters;
};

/* NCCL may send a rank's data through the process of another on its host, but never receives so. */
static bool is_blocked(const struct job *job, const struct standing *standing)
{
	const struct rank *rank = standing->rank;

	rank_for_each_condition(condition, rank)
		if (!standing->neighbours && condition->state == WEFT_STATS_SENDING &&
		    job_is_held_by(job, condition))
			return true;
	return rank->lag.is_ahead || lag_waits_on_network(job, rank);
}

static int compare_addresses(const void *key, const void *element)
{
	return ORDER((uintptr_t)key, (uintptr_t)((const struct standing *)element)->rank);
}

/* In the job's order, which is that of the ranks' addresses. For free(). */
static struct standing *count_waiters(const struct job *job)
{
	struct standing *standings = must(calloc(job->count, sizeof(*standings)));

	for (size_t first = 0, count; first < job->count; first += count) {
		count = job_ranks_on_node(job, first);
		for (size_t i = first; i < first + count; i++)
			standings[i] = (struct standing){ job->ranks[i], .neighbours = count - 1 };
	}
	job_for_each(rank, job) {
		rank_for_each_condition(condition, rank) {
			if (!condition->peer || !job_is_held_by(job, condition))
				continue;

			struct standing *peer = bsearch(condition->peer, standings, job->count,
							sizeof(*standings), compare_addresses);

			peer->waiters++;
			peer->senders += condition->state != WEFT_STATS_RECEIVING;
		}
	}
	return standings;
}

static enum freedom freedom_of(const struct job *job, const struct standing *standing)
{
	return is_blocked(job, standing)    ? FREEDOM_NONE
	       : standing->rank->lag.behind ? FREEDOM_BEHIND
	       : standing->waiters          ? FREEDOM_WAITED_FOR
					    : FREEDOM_NEIGHBOUR;
}

/* A rank may post a receive and then hang, while a neighbour waits for it within the host. */
static void find_free_on_node(const struct job *job, struct standing *standings, size_t count)
{
	bool is_needed = false, has_laggard = false;

	for (size_t i = 0; i < count; i++) {
		is_needed |= standings[i].waiters || standings[i].rank->lag.behind;
		has_laggard |= freedom_of(job, &standings[i]) == FREEDOM_BEHIND;
	}
	for (struct standing *at = standings; is_needed && at < standings + count; at++)
		at->freedom = freedom_of(job, at)
				      ?: has_laggard && !at->rank->lag.is_ahead ? FREEDOM_POSSIBLE
										: FREEDOM_NONE;
}

/* A rank that has entered takes what is sent to it, unless it is held up in turn. */
static int compare_standings(const void *one, const void *other)
{
	const struct standing *first = one, *second = other;

	return ORDER(second->freedom, first->freedom) ?: ORDER(second->senders, first->senders)
		       ?: ORDER(second->waiters, first->waiters)
		       ?: ORDER(first->rank->rank, second->rank->rank);
}

static void add_evidence(const struct job *job, struct verdict *verdict, const struct rank *suspect)
{
	int left = WITNESSES;

	if (suspect->lag.behind)
		verdict_add_evidence(verdict, "%s %s.", rank_name(suspect), suspect->lag.behind);
	job_for_each(rank, job)
		rank_for_each_condition(condition, rank)
			if (condition->peer == suspect && job_is_held_by(job, condition) &&
			    left-- > 0)
				verdict_add_condition(verdict, job, rank, condition);
}

static void weigh(struct verdict *verdict, const struct standing *first, size_t suspects)
{
	if (suspects > 1)
		verdict_doubt(verdict,
			      "weft cannot see which of these ranks wait for another, within a "
			      "host or outside NCCL");
	else if (first->freedom != FREEDOM_BEHIND)
		verdict_doubt(verdict,
			      "it is behind in no collective that weft counts, so it may be "
			      "waiting for another rank, within its host or outside NCCL");
	else if (first->rank->lag.is_doubtful)
		verdict_doubt(verdict,
			      "if its stack shows it waiting for its GPU, an earlier collective "
			      "is stuck, and any GPU of the job may hang");
}

enum freedom waits_blame_free(const struct job *job, struct verdict *verdict)
{
	static const char *const reasons[] = {
		[FREEDOM_POSSIBLE] = "has a receive open, but may hold up a rank of its host",
		[FREEDOM_NEIGHBOUR] = "waits for nobody on the network, and its host is waited for",
		[FREEDOM_WAITED_FOR] = "is waited for, and waits for nobody on the network",
		[FREEDOM_BEHIND] = "has not entered the collective",
	};
	struct standing *standings = count_waiters(job);
	size_t count = 0;

	for (size_t i = 0; i < job->count; i += standings[i].neighbours + 1)
		find_free_on_node(job, &standings[i], standings[i].neighbours + 1);
	qsort(standings, job->count, sizeof(*standings), compare_standings);
	for (; count < job->count && standings[count].freedom; count++)
		verdict_blame(
			verdict, CAUSE_NOT_ENTERED,
			suspect_of_rank(standings[count].rank, reasons[standings[count].freedom]));
	for (size_t i = 0; i < count && i < WITNESSES; i++)
		add_evidence(job, verdict, standings[i].rank);
	if (count)
		weigh(verdict, standings, count);

	enum freedom strongest = standings->freedom;

	free(standings);
	return strongest;
}

void waits_blame_circle(const struct job *job, struct verdict *verdict)
{
	struct standing *standings = count_waiters(job);

	for (size_t i = 0; i < job->count; i++)
		standings[i].freedom =
			standings[i].rank->lag.behind ? FREEDOM_BEHIND : FREEDOM_NONE;
	qsort(standings, job->count, sizeof(*standings), compare_standings);
	for (const struct standing *at = standings; at < standings + job->count; at++) {
		verdict_blame(verdict, CAUSE_UNCLEAR,
			      suspect_of_rank(
				      at->rank,
				      at->freedom
					      ? "is behind in its collectives, but waits too"
					      : text_format("is waited for by %zu", at->waiters)));
		if (at < standings + WITNESSES)
			add_evidence(job, verdict, at->rank);
	}
	verdict_doubt(verdict,
		      "the waits lead in a circle, or to no rank. Sends and receives may not "
		      "match, or a GPU may hang");
	free(standings);
}
