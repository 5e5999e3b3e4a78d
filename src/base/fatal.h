/*
 * NCCL 2.26, 2.27 and those before 2.19 drop the error of a transfer, and hang. A plugin has no way
 * to tell the program but to end the process.
 */
#ifndef WEFT_BASE_FATAL_H
#define WEFT_BASE_FATAL_H

#include "base/settings.h"

void fatal_configure(const struct settings *settings);

/* Follows the warning of an error that the job cannot get past. Exits if WEFT_EXIT_ON_ERROR=1. */
__attribute__((cold)) void fatal_error(void);

/* A sentence for the warning of an error that NCCL will drop, with a space before it; or "". */
const char *fatal_countdown_notice(void);

/*
 * Gives the program WEFT_ABORT_TIMEOUT to notice the hang by a time-out of its own. A countdown
 * that is already running goes on.
 */
__attribute__((cold)) void fatal_start_countdown(void);

/* For any sign that the program goes on: it has closed a communicator, or made a new one. */
void fatal_stop_countdown(void);

/* Ends the process if the countdown has run out. */
void fatal_check_countdown(void);

#endif
