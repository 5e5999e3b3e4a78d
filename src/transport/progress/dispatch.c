#include "transport/progress/dispatch.h"

#include "transport/conn/handshake.h"
#include "transport/conn/listener.h"
#include "transport/lane/control_rx.h"
#include "transport/p2p/advert_rx.h"
#include "transport/p2p/eager_rx.h"

/* Returns whether the rx buffer has a new owner. */
static NEVER_INLINE bool dispatch_other(struct lane *lane, struct connection *connection,
					struct operation *rx, size_t length)
{
	uint8_t type = ((const struct wire_header *)rx->body)->type;

	rx->length = (uint32_t)length;
	if (type == WIRE_HELLO)
		return !lane->rma && listener_receive(lane, rx);
	/* A message for no connection is a keepalive, or late, or a stranger's. */
	if (!connection || (connection->has_failed && type != WIRE_CLOSE))
		return false;
	if (type == WIRE_EAGER)
		return eager_rx_receive(connection, rx);
	if (!connection->ops->read_control(connection, rx->body, length))
		handshake_receive(connection, rx->body, length);
	return false;
}

void dispatch_control(struct lane *lane, struct operation *rx, size_t length)
{
	const struct wire_header *header = (const struct wire_header *)rx->body;

	if (likely(length >= sizeof(*header) && length <= WIRE_MAX_MESSAGE)) {
		struct connection *connection = slots_find(&lane->conn.connections, header->token);

		if (likely(header->type == WIRE_ADVERT && connection && !connection->has_failed))
			advert_rx_receive(connection, rx->body, length);
		else if (dispatch_other(lane, connection, rx, length))
			return;
	}
	control_rx_repost(lane, rx);
}
