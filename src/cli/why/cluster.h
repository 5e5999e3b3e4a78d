/*
 * What the hosts have reported, reduced to what explains a hang. Every text is one of texts.h, and
 * is empty where it is unknown. A rank, a pid or a count that is unknown is -1.
 */
#ifndef WEFT_CLI_WHY_CLUSTER_H
#define WEFT_CLI_WHY_CLUSTER_H

#include <stdbool.h>
#include <stddef.h>
#include <weft/stats.h>

#include "cli/stats/waiting.h"

struct json_object;
struct rank;

struct node {
	const char *name;     /* as the launcher has it, or else its own */
	const char *own_name; /* by which its peers know it */
	size_t in_fleet;
	bool has_answered;
	const char *problem; /* why its report is missing or incomplete; NULL if it is whole */
	const char *version;
	double time; /* of its report, in seconds since 1970 */
	const char **addresses;
	size_t address_count;
	size_t rank_count;
};

struct condition {
	enum weft_stats_state state;
	double seconds;
	const char *nic, *peer_nic, *peer_host;
	uint64_t peer_id;
	int peer_pid, peer_rank;
	struct rank *peer; /* NULL if no host has reported it */
};

struct collective {
	const char *type;
	uint64_t bytes;
	double seconds; /* since it was called */
	uint32_t digest;
};

struct membership {
	uint64_t id; /* of the communicator */
	int ranks, ordinal;
	bool spans_hosts, receives;
	uint64_t count; /* of collectives */
	int recent_count;
	struct collective recent[WEFT_STATS_RECENT]; /* the latest first */
};

struct setting {
	const char *name, *value;
};

/* How a rank stands among the others of its communicators. Set by lag.c. */
struct lag {
	const char *behind; /* says what it has not called, though others have; or NULL */
	bool is_ahead;      /* it has called a collective that another has not */
	bool is_doubtful;   /* its last collective may not have finished */
	uint32_t signature; /* of all that it is behind in */
};

/* One process, which nearly always is one rank. */
struct rank {
	struct node *node;
	uint64_t id;
	int rank, job_ranks;
	int pid, own_pid; /* as its host sees it, and in its own container */
	const char *program, *job, *launch, *ras_address;
	bool is_stopped, is_connected, has_unlisted_communicators;
	double idle_seconds, halted_seconds;
	double waiting_share;
	struct waited_for waited_for[MOST_WAITED_FOR];

	struct setting *settings;
	struct condition *conditions;
	struct membership *memberships;
	size_t setting_count, condition_count, membership_count;

	struct lag lag;
};

struct cluster {
	struct node *nodes;
	struct rank *ranks;
	size_t node_count, rank_count;
	/* Made by cluster_link. */
	struct rank **by_id;
	struct node **by_name;
};

/*
 * The report may be rubbish, or NULL. `name` is NULL for one that was saved, and then `source`
 * names it if it does not name itself.
 */
struct node *cluster_add_report(struct cluster *cluster, const char *name, const char *source,
				const struct json_object *report);
struct node *cluster_add_failure(struct cluster *cluster, const char *name, const char *problem);

/* Once all are added: finds each rank's host, and each condition's peer. */
void cluster_link(struct cluster *cluster);

/* These return NULL if there is none. */
struct rank *cluster_find_rank(const struct cluster *cluster, uint64_t id);
/* By the name that a peer knows. One that has not answered is found by its launcher's name. */
struct node *cluster_find_node(const struct cluster *cluster, const char *own_name);

/* NULL if that collective is not among the recent ones. */
const struct collective *membership_find(const struct membership *membership, uint64_t number);

void cluster_free(struct cluster *cluster);

#endif
