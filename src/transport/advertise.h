/* The receiver's side of matching: telling the sender where its messages go. */
#ifndef WEFT_TRANSPORT_ADVERTISE_H
#define WEFT_TRANSPORT_ADVERTISE_H

#include "transport/request.h"

/*
 * At once, unless the sender has more buffers to go on with than are waiting here. Then at the next
 * poll or the next receive, so that those posted in a row share one message.
 */
void advertise_soon(struct connection *connection, struct request *group);

/* Advertises waiting groups in order, and stalls the connection if one has to wait on. */
bool advertise_pending(struct connection *connection);

/* The buffer waits no longer. Gives back its place in the window, its credit and its key slot. */
void advertise_withdraw(struct request *part);

/* The same, because its message has arrived. */
static inline void advertise_fill(struct request *part)
{
	advertise_withdraw(part);
	part->connection->receiver.arrived++;
	part->state = REQUEST_MOVING;
}

/* Whether the peer may yet write into this buffer. */
static inline bool advertise_invites_write(const struct request *part)
{
	const struct connection *connection = part->connection;

	return part->state == REQUEST_ADVERTISED && part->handle && !connection->peer_is_quiet &&
	       connection->lane->provider->protocol == PROTOCOL_WRITE;
}

#endif
