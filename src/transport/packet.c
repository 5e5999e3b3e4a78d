#include "transport/packet.h"

/* A peer that closed first is the usual reason for a refused CLOSE. */
#define CLOSE_PATIENCE (50 * MILLISECOND)

static struct wire_header *header_of(struct operation *packet)
{
	return (struct wire_header *)packet->body;
}

static void packet_return(struct lane *lane, struct operation *packet)
{
	struct request *request = packet->request;
	struct route *route = packet->route;

	route->operations--;
	packet->kind = OPERATION_FREE;
	pool_return(&route->port->packets, packet);
	if (request) {
		request->operations--;
		request_settle(lane, request);
	}
}

void packet_drop(struct lane *lane, struct operation *packet)
{
	if (packet->request)
		request_fail(packet->request, (struct failure){ .cause = CAUSE_FENCED });
	packet_return(lane, packet);
}

static void give_up(struct lane *lane, struct operation *packet, struct fabric_error error)
{
	struct connection *connection = slots_find(&lane->connections, packet->token);
	bool is_advert = header_of(packet)->type == WIRE_ADVERT;
	const char *what = packet->request ? "a send"
			   : is_advert     ? "an advertisement"
					   : "the handshake";
	struct failure failure = failure_of_fabric(what, packet->route->port->rail, error);

	if (packet->request)
		request_fail(packet->request, failure);
	else if (connection && is_advert) /* The sender may have finished eagerly, and left. */
		connection_note_departure(connection, failure);
	else if (connection)
		connection_fail(connection, failure);
	packet_return(lane, packet);
}

/* After these the process may exit, which can discard what is still in a socket. */
static NEVER_INLINE int post_weighty(struct operation *packet, struct local_buffer body)
{
	struct route *route = packet->route;
	const struct request *request = packet->request;
	struct iovec parts[2] = { body.bytes };
	void *descriptors[2] = { body.descriptor };
	size_t count = 1;

	if (header_of(packet)->type == WIRE_EAGER && request->size) {
		struct local_buffer payload =
			request_buffer(request, route->rail, 0, request->size);

		parts[1] = payload.bytes;
		descriptors[count++] = payload.descriptor;
	}
	return post_send(route->endpoint, parts, descriptors, count, route->address,
			 route->endpoint->arrival_flags, &packet->context);
}

static inline int post(struct operation *packet)
{
	struct route *route = packet->route;
	struct local_buffer body = port_buffer(route->port, packet->body, packet->length);

	if (unlikely(route->endpoint->sends == route->endpoint->max_sends))
		return POST_REFUSED;
	if (packet->request || header_of(packet)->type == WIRE_CLOSE)
		return post_weighty(packet, body);
	return post_send(route->endpoint, &body.bytes, &body.descriptor, 1, route->address, 0,
			 &packet->context);
}

static NEVER_INLINE bool recover(struct lane *lane, struct operation *packet, int error)
{
	if (error == POST_REFUSED)
		error = route_note_refusal(packet->route, header_of(packet)->type == WIRE_CLOSE
								  ? CLOSE_PATIENCE
								  : ROUTE_PATIENCE);
	if (error == POST_REFUSED) {
		lane_defer(lane, &lane->retries, &packet->link);
		return false;
	}
	give_up(lane, packet, (struct fabric_error){ .code = error });
	return true;
}

bool packet_send(struct lane *lane, struct operation *packet, size_t length)
{
	packet->length = (uint32_t)length;

	int error = post(packet);

	if (unlikely(error))
		return recover(lane, packet, error);
	packet->route->endpoint->sends++;
	route_note_post(packet->route);
	return true;
}

bool packet_retry(struct lane *lane, struct operation *packet)
{
	const struct connection *connection = slots_find(&lane->connections, packet->token);

	/* The memory that it names may be gone along with its connection. */
	if (header_of(packet)->type != WIRE_CLOSE && (!connection || connection->has_failed)) {
		packet_drop(lane, packet);
		return true;
	}
	return packet_send(lane, packet, packet->length);
}

void packet_complete(struct lane *lane, struct operation *packet)
{
	packet->route->endpoint->sends--;
	packet_return(lane, packet);
}

void packet_fail(struct lane *lane, struct operation *packet, struct fabric_error error)
{
	packet->route->endpoint->sends--;
	if (fabric_error_is_not_ready(lane->provider, error))
		lane_defer(lane, &lane->retries, &packet->link);
	else
		give_up(lane, packet, error);
}
