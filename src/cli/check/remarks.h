/* The findings of weft check. Hosts of which the same is said share one. */
#ifndef WEFT_CLI_CHECK_REMARKS_H
#define WEFT_CLI_CHECK_REMARKS_H

#include "base/findings.h"
#include "cli/check/site.h"

/* What nearly every host has is a fault of the cluster's setup, and draining does not cure it. */
enum drain_rule { DRAIN_NEVER, DRAIN_UNLESS_MOST, DRAIN_UNLESS_ALL, DRAIN_ALWAYS };

struct remark {
	const char *id, *seen, *fix;
	const char *nic; /* NULL unless it is about one */
	enum severity severity;
	enum drain_rule rule;

	bool drains;
	size_t arrival;
	struct site_host **hosts;
	size_t host_count;
};

extern const char *const remark_severities[];

/* Takes the fields up to `rule`. */
void remarks_add(struct site *site, struct site_host *host, struct remark remark);
/* Decides which hosts to drain, and sorts the remarks: the worst first, and then by id. */
void remarks_conclude(struct site *site);
void remarks_free(struct site *site);

/* How many are errors or warnings. */
size_t remarks_count_problems(const struct site *site);
/* Its hosts in Slurm's short form, for free(). */
char *remark_fold_hosts(const struct remark *remark);

#endif
