/* With failover, the receiver's side: it confirms what has arrived, and judges what is in doubt. */
#ifndef WEFT_TRANSPORT_ARRIVALS_H
#define WEFT_TRANSPORT_ARRIVALS_H

#include "transport/connection.h"

/* Reads each open target's queue once, and takes renewed targets into use. True if any had news. */
bool arrivals_poll(struct lane *lane);

/* Fills in a DONE, and returns its length. */
size_t arrivals_write_done(const struct connection *connection, struct wire_done *done);

void arrivals_receive_written(struct connection *connection, const void *message, size_t length);
void arrivals_receive_query(struct connection *connection, const void *message, size_t length);

#endif
