/*
 * A team: a few processes that all run the rest of the case, each as one rank and on the rig as the
 * host of that number. Rank 0 is the case's own process. A team has a fabric of its own.
 */
#ifndef ONESIDED_TEAM_H
#define ONESIDED_TEAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_RANKS = 4 };

/* Returns in every rank, with its number. Call it before the plugin or the device is used. */
int team_start(int ranks);
int team_rank(void);
int team_size(void);

/* Every rank but 0 ends here, with the final checks. Rank 0 waits for them. */
void team_finish(void);

/* Calls `step` until all ranks that are left have called this. `step` may be NULL. */
void team_meet_while(void (*step)(void));

/* The same without a step, and then `all` holds each rank's bytes. */
void team_gather(const void *own, size_t size, void *all);

/*
 * A sleep in a loop that waits. It grows while there is no news, so that waiting for a time-out
 * costs little. It ends the case if another rank has failed.
 */
void team_pause(void);
void team_note_news(void);

/* Numbers that all ranks share, and that start at 0. */
_Atomic int64_t *team_number(int index);

pid_t team_pid(int rank);

/* For rank 0: stops another, progress thread and all, and lets it go on. */
void team_stop(int rank);
void team_resume(int rank);

/* The same at a point of the other rank's choosing. */
void team_stop_self(void);
void team_await_stop(int rank);

/* The calling rank, which is not 0, ends as it is. No meeting waits for it from now on. */
_Noreturn void team_die(void);
_Noreturn void team_exit(int status);

/* Whether that rank's process is gone; and until it is. */
bool team_has_ended(int rank);
void team_await_end(int rank);

#endif
