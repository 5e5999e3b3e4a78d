/*
 * Sending a connection's control messages. Those that open and close it must not be lost for want
 * of room, so they are first marked as pending, and are written only when they can leave.
 */
#ifndef WEFT_TRANSPORT_CONN_HANDSHAKE_TX_H
#define WEFT_TRANSPORT_CONN_HANDSHAKE_TX_H

#include "transport/conn/connection.h"
#include "transport/lane/control_tx.h"

/* Takes a tx buffer for a message of this connection. NULL if there is no room now. */
static inline struct operation *control_tx_take(struct connection *connection, enum wire_type type)
{
	struct route *route = connection->control;

	if (unlikely(!control_tx_has_room(route) || connection->lane->closed))
		return NULL;
	return control_tx_begin(
		route, connection->token,
		(struct wire_header){ .token = connection->handshake.peer_token, .type = type });
}

/* Marks a message as pending, for the next poll to send. */
static inline void handshake_queue(struct connection *connection, enum wire_type type)
{
	connection->handshake.pending |= 1u << type;
	connection_stall(connection);
}

static inline bool handshake_is_pending(const struct connection *connection, enum wire_type type)
{
	return connection->handshake.pending >> type & 1;
}

/* Sends its messages to that token, until a greeting names another. */
static inline void handshake_address(struct connection *connection, uint64_t token)
{
	connection->handshake.peer_token = token;
}

static inline void handshake_cancel(struct connection *connection, enum wire_type type)
{
	connection->handshake.pending &= ~(1u << type);
}

/* Has its CLOSE ask the sender for one in return. */
static inline void handshake_ask_for_answer(struct connection *connection)
{
	connection->handshake.wants_answer = true;
}

/* Marks a message as pending, and sends it now if there is room. */
void handshake_send(struct connection *connection, enum wire_type type);

/*
 * Replaces all that is pending by a CLOSE, once. It sends nothing, as the caller may be in
 * mid-post.
 */
void handshake_queue_close(struct connection *connection);

/* Sends what is pending, and stalls the connection if some is left. True if anything went. */
bool handshake_send_pending(struct connection *connection);

/* What this end's greeting says, and how long a greeting is. */
uint8_t greeting_own_flags(const struct connection *connection);
uint32_t greeting_own_max_transfer(const struct lane *lane);
size_t greeting_length(size_t rails, size_t address_size);

#endif
