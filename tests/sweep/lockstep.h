/*
 * The progress thread runs only while the main thread waits for it, and weft's clock moves only
 * then. So the Nth call is the same one in each run, and no wait takes real time.
 */
#ifndef SWEEP_LOCKSTEP_H
#define SWEEP_LOCKSTEP_H

#include <stdbool.h>

#include "sweep/fault.h"

/* Lets the progress thread make one round, if there is a progress thread. */
void lockstep_turn(void);

/* Moves the clock on by much more than a turn does. */
void lockstep_hurry(void);
bool lockstep_is_progress_thread(void);

/*
 * For calls that block until the peer has made them too. Runs each side on a thread of its own, but
 * only one at a time: every turn, and so every sleep of weft's, hands over to the other.
 */
void lockstep_run_both(void (*run)(enum side side));

#endif
