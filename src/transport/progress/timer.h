/*
 * A lane's timer. A side that only waits has nothing in flight that could fail. So each tick finds
 * the peers that are waited for, has keepalives sent to them, and warns when a wait grows long.
 */
#ifndef WEFT_TRANSPORT_PROGRESS_TIMER_H
#define WEFT_TRANSPORT_PROGRESS_TIMER_H

#include "transport/lane/lane.h"

/* Ticks, if that is due. Polls call it now and then, and so does the progress thread. */
void timer_tick(struct lane *lane);

/* Whether NCCL has a reason to keep calling: an open request, a refused send, a handshake or a
 * group. */
bool lane_is_waited_on(const struct lane *lane);

#endif
