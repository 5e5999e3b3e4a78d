#ifndef WEFT_CLI_WHY_PRINT_H
#define WEFT_CLI_WHY_PRINT_H

#include "cli/why/diagnosis.h"

struct answer {
	const struct cluster *cluster;
	const struct job *jobs;
	const struct diagnosis *diagnoses;
	size_t count;
};

/* What is amiss with a host's report; NULL if nothing is. */
const char *finding_of_node(const struct node *node);

/* Whether there is a job, all jobs are healthy, and no host has a finding. */
bool answer_is_good(const struct answer *answer);

void print_answer_as_text(const struct answer *answer);
void print_answer_as_json(const struct answer *answer);

#endif
