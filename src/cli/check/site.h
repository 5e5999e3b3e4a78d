/* What weft check knows of a cluster. All its texts are those of text_keep(). */
#ifndef WEFT_CLI_CHECK_SITE_H
#define WEFT_CLI_CHECK_SITE_H

#include <stdbool.h>
#include <stddef.h>

#include "cli/fleet/fleet.h"

/* The survey tries every rail with two partners. Its last round is only for an odd host. */
enum { SURVEY_ROUNDS = 3, RETEST_ROUNDS = 4, MAX_ROUNDS = SURVEY_ROUNDS + RETEST_ROUNDS };

/* From the best to the worst. */
enum grade { GRADE_GOOD, GRADE_UNTESTED, GRADE_UNSURE, GRADE_SLOW, GRADE_DEAD };

struct site_nic {
	const char *name;
	const char *loopback_failure; /* NULL if it passed */
	int stated_mbps;
	int best_mbps; /* of all its trials; 0 if none has passed */
	enum grade grade;
	bool wants_retest;
};

/* A trial that was not wanted, or not reached, has neither a speed nor a failure. */
struct attempt {
	bool is_wanted;
	int mbps;
	const char *failure;
};

/* Two hosts in one round. */
struct pair {
	struct site_host *listener, *client;
	struct attempt attempts[]; /* by column */
};

/*
 * A host's columns are its rails, and then one that stands for the run of a pair as a whole. So a
 * host that partners cannot reach, or whose doctor crashes, is found in the same way as a dead NIC.
 */
struct site_host {
	const char *name;
	const char *silence; /* why its latest command gave no report; else NULL */
	bool has_answered, can_pair, should_drain;
	int silent_runs; /* in pairs whose other end did answer */
	const char *last_silence;

	const char *kind;    /* equal for hosts whose rails can be paired and compared */
	const char *network; /* equal for hosts that share their addresses, and so their ports */
	const char **addresses;
	size_t address_count;
	int port_offset;

	int rail_count;
	struct site_nic *nics;    /* by column */
	struct site_group *group; /* NULL if it takes no part in pairs */
	struct pair *pairs[MAX_ROUNDS];
};

/* What the hosts of a group reach in one column. */
struct norm {
	int usual_mbps, least_mbps;
	size_t good_count;
};

/* The hosts of one kind. */
struct site_group {
	struct site_host **hosts;
	size_t count;
	int rail_count;
	struct norm *norms; /* by column */
};

/* A version or a setting of one host. */
struct site_fact {
	const char *name, *value;
	struct site_host *host;
	bool is_minor; /* A job can run across a difference. */
};

struct site {
	struct site_host *hosts;
	size_t count, answered;
	struct site_group *groups;
	size_t group_count;
	struct site_fact *facts;
	size_t fact_count;
	struct remark **remarks;
	size_t remark_count;
	void *remark_index;
	int rounds; /* that had a pair */
};

extern const char *const grade_names[];

void site_init(struct site *site, const struct fleet *fleet);
/* Once the hosts have answered. */
void site_form_groups(struct site *site);
void site_free(struct site *site);

/* The hosts to drain, as `sbatch --exclude` takes them. For free(). */
char *site_exclusion(const struct site *site, size_t *count);
/* How many rails have each grade. */
void site_count_grades(const struct site *site, size_t counts[GRADE_DEAD + 1]);
/* 0 if it is not known. */
int site_usual_mbps(const struct site_host *host, int rail);

static inline struct site_host *pair_partner(const struct pair *pair, const struct site_host *host)
{
	return pair->listener == host ? pair->client : pair->listener;
}

#endif
