/* Asks the hosts for their reports. One that fails becomes a node with a problem. */
#ifndef WEFT_CLI_WHY_GATHER_H
#define WEFT_CLI_WHY_GATHER_H

#include "cli/fleet/fleet.h"
#include "cli/why/verdict.h"

void gather_from_fleet(struct cluster *cluster, struct fleet *fleet);

/* Asks one of the job's hosts for NCCL's report, and applies it. Returns whether there was one. */
bool gather_ras(const struct job *job, struct fleet *fleet, struct verdict *findings);

#endif
