#include "cli/why/job.h"

#include "base/macros.h"
#include "cli/array.h"
#include "cli/texts.h"

/* A process that runs updates its stats file four times a second. */
#define SHORTEST_HALT 10.0

/* Something that only the ranks of one job have in common. */
struct tie {
	const char *job, *launch;
	uint64_t communicator;
	size_t rank;
};

static size_t root_of(size_t *parents, size_t rank)
{
	while (parents[rank] != rank)
		rank = parents[rank] = parents[parents[rank]];
	return rank;
}

static void unite(size_t *parents, size_t one, size_t other)
{
	parents[root_of(parents, one)] = root_of(parents, other);
}

static int compare_ties(const void *one, const void *other)
{
	const struct tie *first = one, *second = other;

	return ORDER(first->communicator, second->communicator)
		       ?: ORDER((uintptr_t)first->launch, (uintptr_t)second->launch)
		       ?: ORDER((uintptr_t)first->job, (uintptr_t)second->job);
}

static void unite_by_ties(const struct cluster *cluster, size_t *parents)
{
	struct tie *ties = NULL;
	size_t count = 0;

	for (size_t i = 0; i < cluster->rank_count; i++) {
		const struct rank *rank = &cluster->ranks[i];

		if (*rank->launch || *rank->job)
			*APPEND(ties, count) = (struct tie){ rank->job, rank->launch, 0, i };
		for (size_t j = 0; j < rank->membership_count; j++)
			if (rank->memberships[j].id)
				*APPEND(ties, count) =
					(struct tie){ .communicator = rank->memberships[j].id,
						      .rank = i };
	}
	if (count)
		qsort(ties, count, sizeof(*ties), compare_ties);
	for (size_t i = 1; i < count; i++)
		if (!compare_ties(&ties[i - 1], &ties[i]))
			unite(parents, ties[i - 1].rank, ties[i].rank);
	free(ties);
}

static bool has_no_tie(const struct rank *rank)
{
	return !*rank->launch && !*rank->job && !(rank->membership_count && rank->memberships->id);
}

static void unite_by_peers(const struct cluster *cluster, size_t *parents)
{
	for (size_t i = 0; i < cluster->rank_count; i++) {
		const struct rank *rank = &cluster->ranks[i], *peer;

		rank_for_each_condition(condition, rank)
			if (condition->peer)
				unite(parents, i, (size_t)(condition->peer - cluster->ranks));
		for (int j = 0; j < MOST_WAITED_FOR; j++)
			if ((peer = cluster_find_rank(cluster, rank->waited_for[j].id)))
				unite(parents, i, (size_t)(peer - cluster->ranks));
	}
}

/* Ranks of which nothing says where they belong may be waiting for each other within a host. */
static void unite_strays(const struct cluster *cluster, size_t *parents)
{
	const struct rank *previous = NULL;

	for (const struct rank *rank = cluster->ranks; rank < cluster->ranks + cluster->rank_count;
	     rank++) {
		if (!has_no_tie(rank))
			continue;
		if (previous && previous->node == rank->node)
			unite(parents, (size_t)(previous - cluster->ranks),
			      (size_t)(rank - cluster->ranks));
		previous = rank;
	}
}

static int compare_ints(const void *one, const void *other)
{
	return ORDER(*(const int *)one, *(const int *)other);
}

/* A program that starts its own ranks may hand the launcher's one number to all of them. */
static void forget_repeated_numbers(struct job *job)
{
	int *numbers = must(calloc(job->count, sizeof(*numbers)));
	bool repeats = false;

	for (size_t i = 0; i < job->count; i++)
		numbers[i] = job->ranks[i]->rank;
	qsort(numbers, job->count, sizeof(*numbers), compare_ints);
	for (size_t i = 1; i < job->count; i++)
		repeats |= numbers[i] >= 0 && numbers[i] == numbers[i - 1];
	free(numbers);
	job_for_each(rank, job) {
		if (!repeats)
			return;
		rank->rank = rank->job_ranks = -1;
		for (size_t i = 0; i < rank->condition_count; i++)
			rank->conditions[i].peer_rank = -1;
	}
}

static bool is_failure(enum weft_stats_state state)
{
	return state <= WEFT_STATS_PATH_SILENT;
}

bool job_is_held_by(const struct job *job, const struct condition *condition)
{
	return is_failure(condition->state) ||
	       (condition->state >= WEFT_STATS_PEER_LEFT && condition->seconds >= job->patience);
}

bool job_rank_is_halted(const struct job *job, const struct rank *rank)
{
	/* A tracer or a profiler stops a process for moments. */
	bool stop_has_lasted =
		(rank->is_connected ? rank->halted_seconds : rank->idle_seconds) >= 1;

	return (rank->is_stopped && stop_has_lasted) ||
	       rank->halted_seconds >= MAX(job->patience, SHORTEST_HALT);
}

size_t job_ranks_on_node(const struct job *job, size_t first)
{
	size_t end = first;

	while (end < job->count && job->ranks[end]->node == job->ranks[first]->node)
		end++;
	return end - first;
}

static void sum_up(struct job *job)
{
	const struct rank *first = job->ranks[0];

	forget_repeated_numbers(job);
	job->name = *first->job ? first->job : first->launch;
	/* torchrun's name for a job that was given none. */
	if (job->name == text_keep("none"))
		job->name = first->launch;
	job->size = job->count;
	job->idle_seconds = first->idle_seconds;
	for (size_t i = 0; i < job->count; i += job_ranks_on_node(job, i))
		job->node_count++;
	job_for_each(rank, job) {
		if (rank->job_ranks > 0)
			job->size = MAX(job->size, (size_t)rank->job_ranks);
		job->idle_seconds = MIN(job->idle_seconds, rank->idle_seconds);
		rank_for_each_condition(condition, rank) {
			job->has_failed |= is_failure(condition->state);
			if (condition->state >= WEFT_STATS_PEER_LEFT)
				job->longest_wait = MAX(job->longest_wait, condition->seconds);
		}
	}
}

static int compare_jobs(const void *one, const void *other)
{
	const struct job *first = one, *second = other;

	return ORDER(second->count, first->count) ?: strcmp(first->name, second->name)
						   ?: ORDER(first->ranks[0]->id, second->ranks[0]->id);
}

struct job *job_list_make(const struct cluster *cluster, double patience, size_t *count)
{
	size_t *parents = must(calloc(cluster->rank_count + 1, sizeof(*parents)));
	struct job *jobs = must(calloc(cluster->rank_count + 1, sizeof(*jobs)));

	for (size_t i = 0; i < cluster->rank_count; i++)
		parents[i] = i;
	unite_by_ties(cluster, parents);
	unite_by_peers(cluster, parents);
	unite_strays(cluster, parents);
	for (size_t i = 0; i < cluster->rank_count; i++) {
		struct job *job = &jobs[root_of(parents, i)];

		job->ranks = array_grow(job->ranks, job->count, sizeof(struct rank *));
		job->ranks[job->count++] = &cluster->ranks[i];
	}
	*count = 0;
	for (size_t i = 0; i < cluster->rank_count; i++) {
		if (!jobs[i].count)
			continue;
		jobs[i].cluster = cluster;
		jobs[i].patience = patience;
		sum_up(&jobs[i]);
		jobs[(*count)++] = jobs[i];
	}
	free(parents);
	qsort(jobs, *count, sizeof(*jobs), compare_jobs);
	return jobs;
}

void job_list_free(struct job *jobs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(jobs[i].ranks);
	free(jobs);
}
