/*
 * The receiver's side of failover. It confirms what has arrived, and answers queries about what has
 * not. Before it says that a stripe is lost, it fences: it closes the write endpoint, so that the
 * old write cannot land later.
 */
#ifndef WEFT_TRANSPORT_FAILOVER_FENCE_H
#define WEFT_TRANSPORT_FAILOVER_FENCE_H

#include "transport/conn/connection.h"

/*
 * Reads each open write endpoint's queue once, and takes renewed write endpoints into use. True if
 * any had news.
 */
bool fence_poll(struct lane *lane);

/* Has one DONE leave at the end of this poll, for all the buffers that have been filled by then. */
void fence_confirm(struct connection *connection);

/*
 * Whether a stripe has arrived or is lost. If neither is known it starts a fence, and returns
 * REPLY_NONE until that is done. If the fence fails, so does the connection.
 */
enum reply fence_find_fate(struct connection *connection, const struct wire_stripe *stripe);

/* The `has_stripe` of a receiver. */
bool fence_has_stripe(const struct connection *connection, const struct wire_stripe *stripe);

/* Fills in a DONE, and returns its length. */
size_t fence_write_done(const struct connection *connection, struct wire_done *done);

void fence_receive_written(struct connection *connection, const void *message, size_t length);
void fence_receive_query(struct connection *connection, const void *message, size_t length);

#endif
