/* With failover: the sender asks the receiver about stripes in doubt, and does as it is told. */
#ifndef WEFT_TRANSPORT_DOUBTS_H
#define WEFT_TRANSPORT_DOUBTS_H

#include "transport/connection.h"

/* Sends the queries that are due, for a round of the watch. */
void doubts_raise(struct lane *lane);

void doubts_receive_verdict(struct connection *connection, const void *message, size_t length);

#endif
