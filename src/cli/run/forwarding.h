/* Sees to it that a launcher hands the selection on to its ranks, as some do not by themselves. */
#ifndef WEFT_CLI_RUN_FORWARDING_H
#define WEFT_CLI_RUN_FORWARDING_H

#include "cli/run/selection.h"

/*
 * Returns the command to run, having perhaps changed the environment too. For a launcher that
 * cannot be made to, it complains and returns NULL.
 */
char **forwarding_arrange(const struct selection *selection, char **command);

#endif
