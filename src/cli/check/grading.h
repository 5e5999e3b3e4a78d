/*
 * Tells good NICs from bad ones. A trial is as slow as its slower end, and whatever else the hosts
 * do can only slow it further. So one fast trial clears both ends for good, while blame takes
 * repeated bad trials with partners that have been cleared.
 */
#ifndef WEFT_CLI_CHECK_GRADING_H
#define WEFT_CLI_CHECK_GRADING_H

#include "cli/check/site.h"

/* The trials of one NIC. A witness is a partner whose own NIC is good. */
struct record {
	int trials, retests, witnessed_retests;
	int witness_count;
	const struct site_host *witnesses[MAX_ROUNDS];
	const char *failure; /* the latest; NULL if there was none */
};

struct record grading_record(const struct site_host *host, int column);

/* The trials that two hosts have had with each other in one column. */
struct path_record {
	int passes, failures;
	const char *failure;
};

/* It counts only if both ends are good, as then a failure lies between them. */
struct path_record grading_path(const struct pair *pair, int column);

/* After the survey, and after each later round. */
void grading_update(struct site_group *group);

#endif
