/* The sender asks the receiver about stripes whose fate it does not know, and acts on the reply. */
#ifndef WEFT_TRANSPORT_FAILOVER_QUERY_H
#define WEFT_TRANSPORT_FAILOVER_QUERY_H

#include "transport/conn/connection.h"

/* Sends the queries that are due, for a tick of the timer. */
void query_review(struct lane *lane);

void query_receive_reply(struct connection *connection, const void *message, size_t length);

#endif
