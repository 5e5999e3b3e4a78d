/* Ranks that do not run: stopped, dead, or on a host that is. Each returns whether it found any. */
#ifndef WEFT_CLI_WHY_ABSENCE_H
#define WEFT_CLI_WHY_ABSENCE_H

#include "cli/why/verdict.h"

bool absence_blame_stopped(const struct job *job, struct verdict *verdict);
bool absence_blame_dead(const struct job *job, struct verdict *verdict);

/* Whether the job may have been stuck before it lost them, so that they are only its victims. */
bool absence_came_late(const struct job *job);

/* Adds the ranks that are waited for and that no host has reported, though they may be well. */
bool absence_blame_unseen(const struct job *job, struct verdict *verdict);

#endif
