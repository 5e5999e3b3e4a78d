/* Finds the NIC that all troubled paths have in common. Each returns whether there were any. */
#ifndef WEFT_CLI_WHY_PATHS_H
#define WEFT_CLI_WHY_PATHS_H

#include "cli/why/verdict.h"

/* Paths whose trouble stops the job. */
bool paths_blame_broken(const struct job *job, struct verdict *verdict);
/* Paths that the job goes round. */
bool paths_blame_down(const struct job *job, struct verdict *verdict);
bool paths_blame_slow(const struct job *job, struct verdict *verdict);

#endif
