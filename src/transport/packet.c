#include "transport/packet.h"

/* A peer that closed first is the usual reason for a refused CLOSE. */
#define CLOSE_PATIENCE (50 * MILLISECOND)

static struct wire_header *header_of(struct operation *packet)
{
	return (struct wire_header *)packet->body;
}

struct operation *packet_take(struct connection *connection, enum wire_type type)
{
	struct route *route = connection->control;
	struct pool *pool = &route->port->packets;
	/* The last quarter is for peers that have none, so that paused ones cannot take all. */
	uint32_t reserved = route->operations ? pool->capacity / 4 : 0;

	if (unlikely(route->operations == route->max_operations ||
		     pool_available(pool) <= reserved || connection->lane->closed))
		return NULL;

	struct operation *packet = pool_take(pool);

	packet->kind = OPERATION_PACKET;
	packet->route = route;
	packet->request = NULL;
	packet->token = connection->token;
	*header_of(packet) = (struct wire_header){ .token = connection->peer_token, .type = type };
	route->operations++;
	return packet;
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

static int post(struct operation *packet)
{
	struct route *route = packet->route;
	const struct request *request = packet->request;
	struct iovec parts[2] = { { packet->body, packet->length } };
	void *descriptors[2] = { route->port->slab_registration.descriptor };
	uint8_t type = header_of(packet)->type;
	size_t count = 1;

	if (unlikely(route->endpoint->sends == route->endpoint->max_sends))
		return POST_REFUSED;
	if (type == WIRE_EAGER && request->size) {
		struct local_buffer payload =
			request_buffer(request, route->rail, 0, request->size);

		parts[1] = payload.bytes;
		descriptors[count++] = payload.descriptor;
	}
	/* After these the process may exit, which can discard what is still in a socket. */
	return post_send(route->endpoint, parts, descriptors, count, route->address,
			 request || type == WIRE_CLOSE ? route->endpoint->arrival_flags : 0,
			 &packet->context);
}

/* Returns false if it has to wait for another try. */
static bool submit(struct lane *lane, struct operation *packet)
{
	struct route *route = packet->route;
	int error = post(packet);

	if (likely(!error)) {
		route->endpoint->sends++;
		route_note_post(route);
		return true;
	}
	if (error == POST_REFUSED)
		error = route_note_refusal(route, header_of(packet)->type == WIRE_CLOSE
							  ? CLOSE_PATIENCE
							  : ROUTE_PATIENCE);
	if (error == POST_REFUSED) {
		list_append(&lane->retries, &packet->link);
		return false;
	}
	give_up(lane, packet, (struct fabric_error){ .code = error });
	return true;
}

void packet_send(struct lane *lane, struct operation *packet, size_t length)
{
	packet->length = (uint32_t)length;
	submit(lane, packet);
}

bool packet_retry(struct lane *lane, struct operation *packet)
{
	const struct connection *connection = slots_find(&lane->connections, packet->token);

	/* The memory that it names may be gone along with its connection. */
	if (header_of(packet)->type != WIRE_CLOSE && (!connection || connection->has_failed)) {
		packet_drop(lane, packet);
		return true;
	}
	return submit(lane, packet);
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
		list_append(&lane->retries, &packet->link);
	else
		give_up(lane, packet, error);
}
