#ifndef WEFT_TRANSPORT_PROGRESS_H
#define WEFT_TRANSPORT_PROGRESS_H

#include "transport/lane.h"

/* Reads each queue once, and retries a bounded amount of what waits. True if anything moved. */
bool lane_poll(struct lane *lane);

/* Whether control messages have yet to leave. */
bool lane_owes_messages(const struct lane *lane);

#endif
