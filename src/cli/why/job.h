/* The ranks that belong together, and what can be said of them as a whole. */
#ifndef WEFT_CLI_WHY_JOB_H
#define WEFT_CLI_WHY_JOB_H

#include "cli/why/cluster.h"

struct job {
	const struct cluster *cluster;
	struct rank **ranks; /* those of one host stand together */
	size_t count, node_count;
	const char *name;
	size_t size;     /* how many ranks it should have; at least `count` */
	double patience; /* a wait of so many seconds is long */

	double longest_wait; /* also for a collective that a rank has not called */
	bool has_failed;     /* a connection has failed, or a peer is silent */
	double idle_seconds; /* since any rank last did something */
};

/* Sorts the cluster's ranks into jobs, the largest first. */
struct job *job_list_make(const struct cluster *cluster, double patience, size_t *count);
void job_list_free(struct job *jobs, size_t count);

/* NOLINTBEGIN(bugprone-macro-parentheses): each declares its first argument. */
#define job_for_each(each, job)                             \
	for (struct rank **each##_at = (job)->ranks, *each; \
	     each##_at < (job)->ranks + (job)->count && ((each) = *each##_at); each##_at++)

#define rank_for_each_condition(at, rank)                     \
	for (const struct condition *at = (rank)->conditions; \
	     at < (rank)->conditions + (rank)->condition_count; at++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool job_is_stalled(const struct job *job)
{
	return job->has_failed || job->longest_wait >= job->patience;
}

static inline bool job_is_moving(const struct job *job)
{
	return job->idle_seconds < job->patience;
}

/* Whether it is a wait that has lasted, or a failure. Either keeps its rank from going on. */
bool job_is_held_by(const struct job *job, const struct condition *condition);

/* How many ranks, from that index on, are on the same host. */
size_t job_ranks_on_node(const struct job *job, size_t first);

/* Whether a signal, a debugger or the kernel keeps it from running. */
bool job_rank_is_halted(const struct job *job, const struct rank *rank);

#endif
