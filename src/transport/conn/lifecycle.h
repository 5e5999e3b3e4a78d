/* Making a connection, going on with one that had to wait, and letting go of it. */
#ifndef WEFT_TRANSPORT_CONN_LIFECYCLE_H
#define WEFT_TRANSPORT_CONN_LIFECYCLE_H

#include "transport/conn/connection.h"

/* Returns NULL after logging why. The caller sets `communicator` if it is to outlast the lock. */
struct connection *connection_create(struct lane *lane, struct peer *peer,
				     const struct connection_ops *ops);

/*
 * Posts what a stalled connection can post now, and may free a closed one. The caller has just
 * taken it off the stalled list. Returns true on any progress.
 */
bool connection_resume(struct connection *connection);

/* Closes a connection that has no mr left. It is freed now, or once its CLOSE has been sent. */
void connection_discard(struct connection *connection);

#endif
