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
 * that is already running goes on. `connection` is the one that failed, or NULL if none did.
 */
__attribute__((cold)) void fatal_start_countdown(const void *connection);

/* Stops the countdown if that is the failed connection: its communicator is being aborted. */
void fatal_note_close(const void *connection);

/*
 * For a proxy thread's first call. One that started after the error belongs to a communicator with
 * which the program goes on, as after ncclCommShrink, so that stops the countdown too.
 */
void fatal_note_proxy_thread(void);

/* Ends the process if the countdown has run out. */
void fatal_check_countdown(void);

#endif
