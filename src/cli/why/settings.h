/* Finds the ranks whose settings are not those of the rest. */
#ifndef WEFT_CLI_WHY_SETTINGS_H
#define WEFT_CLI_WHY_SETTINGS_H

#include "cli/why/verdict.h"

/* Each returns whether any differ. */
bool settings_blame_versions(const struct job *job, struct verdict *verdict);
bool settings_blame_difference(const struct job *job, struct verdict *verdict);

#endif
