/* Chooses who meets whom. A host is in at most one pair of a round. */
#ifndef WEFT_CLI_CHECK_PAIRING_H
#define WEFT_CLI_CHECK_PAIRING_H

#include "cli/check/site.h"

/* A host gets a second chance, since a launcher may fail once for reasons of its own. */
enum { MAX_SILENT_RUNS = 2 };

/* Fills in `pairs[round]` of the group's hosts. After the survey, the grades must be up to date. */
void pairing_plan(struct site_group *group, int round);

#endif
