#include "transport/progress/dispatch.h"

#include "transport/conn/handshake.h"
#include "transport/conn/listener.h"
#include "transport/lane/control_rx.h"
#include "transport/p2p/advert_rx.h"
#include "transport/p2p/eager_rx.h"

static NEVER_INLINE void dispatch_rare(struct connection *connection, struct operation *rx)
{
	if (!connection->ops->read_control(connection, rx->body, rx->length))
		handshake_receive(connection, rx->body, rx->length);
}

/* Returns whether the rx buffer has a new owner. */
static bool dispatch(struct connection *connection, struct operation *rx)
{
	const struct wire_header *header = (const struct wire_header *)rx->body;

	if (likely(header->type == WIRE_ADVERT))
		advert_rx_receive(connection, rx->body, rx->length);
	else if (header->type == WIRE_EAGER)
		return eager_rx_receive(connection, rx);
	else
		dispatch_rare(connection, rx);
	return false;
}

void dispatch_control(struct lane *lane, struct operation *rx, size_t length)
{
	const struct wire_header *header = (const struct wire_header *)rx->body;
	bool kept = false;

	rx->length = (uint32_t)length;
	if (likely(length >= sizeof(*header) && length <= WIRE_MAX_MESSAGE)) {
		struct connection *connection = slots_find(&lane->conn.connections, header->token);

		/* A message for no connection is a keepalive, or late, or a stranger's. */
		if (unlikely(header->type == WIRE_HELLO))
			kept = listener_receive(lane, rx);
		else if (likely(connection &&
				(!connection->has_failed || header->type == WIRE_CLOSE)))
			kept = dispatch(connection, rx);
	}
	if (!kept)
		control_rx_recycle(lane, rx);
}
