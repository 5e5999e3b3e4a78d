/* Waiting on a lane, for the calls that may block. */
#ifndef WEFT_TRANSPORT_API_WAIT_H
#define WEFT_TRANSPORT_API_WAIT_H

#include "transport/lane/lane.h"

/*
 * Polls once, and lets others have the lock. Returns false once the time is up or the lane closed.
 */
bool wait_a_little(struct lane *lane, uint64_t deadline);

#endif
