/* In a job that runs: the ranks that others wait for much, and that hardly wait themselves. */
#ifndef WEFT_CLI_WHY_STRAGGLERS_H
#define WEFT_CLI_WHY_STRAGGLERS_H

#include "cli/why/verdict.h"

/* Returns whether there are any. */
bool stragglers_blame(const struct job *job, struct verdict *verdict);

#endif
