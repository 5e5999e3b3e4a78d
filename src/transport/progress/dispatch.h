/* Gives each control message that arrives to the listener or the connection that it names. */
#ifndef WEFT_TRANSPORT_PROGRESS_DISPATCH_H
#define WEFT_TRANSPORT_PROGRESS_DISPATCH_H

#include "transport/lane/lane.h"

/* The rx buffer is posted again: at once, or later by whoever keeps it. */
void dispatch_control(struct lane *lane, struct operation *rx, size_t length);

#endif
