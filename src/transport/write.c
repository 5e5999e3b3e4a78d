#include "transport/write.h"

#include "transport/packet.h"

/* Writes the next `length` bytes, on the next route. */
static ALWAYS_INLINE int post_piece(struct lane *lane, struct request *request, uint32_t length,
				    const uint64_t *immediate)
{
	struct route *route = request->route;

	if (!transfer_has_room(lane, route))
		return POST_REFUSED;

	struct operation *operation = transfer_begin(lane, request, route, OPERATION_TRANSFER);
	struct remote_buffer target = write_target(request->connection, route, request->key_slot,
						   request->remote_address + request->moved);
	int error = post_write(route->endpoint,
			       request_buffer(request, route->rail, request->moved, length), target,
			       immediate, &operation->context);

	if (unlikely(error))
		return transfer_not_posted(operation, error);
	route_note_post(route);
	request->moved += length;
	request->route = route->next;
	return 0;
}

/* An even share of the lines that are left, so that no stripe is empty or splits one. */
static uint32_t next_stripe_length(const struct request *request)
{
	uint32_t left = request->size - request->moved;
	uint32_t stripes = request->stripes - request->next_stripe;

	return stripes == 1 ? left : DIV_ROUND_UP(left, ORDERED_LINE) / stripes * ORDERED_LINE;
}

static int post_stripes(struct request *request)
{
	struct lane *lane = request->connection->lane;

	for (; request->next_stripe < request->stripes; request->next_stripe++) {
		uint32_t length = next_stripe_length(request);
		uint64_t immediate = immediate_pack((struct immediate){
			.cookie = request->remote_cookie,
			.stripe = request->next_stripe,
			.stripes = request->stripes,
			.length = length,
		});
		int error = post_piece(lane, request, length, &immediate);

		if (unlikely(error))
			return error;
	}
	return 0;
}

/* Any number of plain writes, even none, and FILLED once they have all arrived. */
static int post_unstriped(struct request *request)
{
	struct connection *connection = request->connection;

	while (request->moved < request->size) {
		int error = post_piece(
			connection->lane, request,
			MIN(request->size - request->moved, connection->max_transfer), NULL);

		if (error)
			return error;
	}

	struct operation *packet =
		request->operations ? NULL : packet_take(connection, WIRE_FILLED);

	if (!packet)
		return POST_REFUSED;

	struct wire_filled *filled = (struct wire_filled *)packet->body;

	filled->cookie = request->remote_cookie;
	filled->size = request->size;
	packet_attach(packet, request);
	packet_send(connection->lane, packet, sizeof(*filled));
	return 0;
}

static void aim(struct request *request, const struct wire_buffer *offer, struct route *route,
		uint32_t stripes)
{
	request->remote_address = offer->address;
	request->remote_cookie = offer->cookie;
	request->key_slot = offer->key_slot;
	request->stripes = (uint8_t)stripes;
	request->route = route;
}

void write_start(struct request *request, const struct wire_buffer *offer)
{
	struct connection *connection = request->connection;
	struct peer *peer = connection->peer;
	uint32_t stripe_min = (uint32_t)connection->lane->device->settings->stripe_min;
	uint32_t stripes = MIN(MAX(request->size / stripe_min, 1), peer->paths);
	bool fits = request->size && request->size <= (uint64_t)stripes * connection->max_transfer;

	aim(request, offer, peer->next_data, stripes);
	for (uint32_t i = stripes == peer->paths ? 0 : stripes; i; i--)
		peer->next_data = peer->next_data->next;
	request_start(request, likely(fits) ? post_stripes : post_unstriped);
}

uint32_t write_longest_whole(const struct connection *connection)
{
	uint64_t unstriped = connection->peer->paths == 1
				     ? MAX_MESSAGE
				     : 2 * connection->lane->device->settings->stripe_min - 1;

	return (uint32_t)MIN(MIN(unstriped, MAX_MESSAGE), connection->max_transfer);
}

/* The endpoint still holds what was to be written. */
void write_retry_whole(struct operation *operation, int error)
{
	struct request *request = operation->request;
	struct route *route = operation->route;
	const struct sender *sender = &request->connection->sender;

	request->data = route->endpoint->write.source.iov_base;
	aim(request, &sender->offers[(sender->oldest - 1) % WIRE_WINDOW], route, 1);
	if (transfer_not_posted(operation, error) == POST_REFUSED)
		request_stall(request, post_stripes);
}

void write_receive_stripe(struct lane *lane, uint8_t rail_bit, uint64_t bits, size_t length)
{
	struct immediate immediate = immediate_unpack(bits);
	struct request *part = request_of_cookie(lane, immediate.cookie);
	unsigned int stripe = 1u << immediate.stripe;

	/* Late or repeated. */
	if (unlikely(!part || immediate.epoch || (part->seen_stripes & stripe) || !lane->writes))
		return;
	if (unlikely(immediate.stripe >= immediate.stripes || length > part->size - part->moved ||
		     (part->stripes && part->stripes != immediate.stripes))) {
		connection_fail_violation(part->connection, "a write that does not fit its buffer");
		return;
	}
	part->stripes = (uint8_t)immediate.stripes;
	part->seen_stripes |= stripe;
	part->rails |= rail_bit;
	part->moved += (uint32_t)length;
	if (part->seen_stripes == (1u << immediate.stripes) - 1)
		write_finish_receive(lane, part);
}

void write_receive_filled(struct connection *connection, const void *message, size_t length)
{
	const struct wire_filled *filled = message;
	struct lane *lane = connection->lane;

	if (length != sizeof(*filled) || !lane->writes) {
		connection_fail_violation(connection, "a malformed notice of arrival");
		return;
	}

	struct request *part = request_of_cookie(lane, filled->cookie);

	if (!part || part->connection != connection)
		return;
	if (filled->size > part->size) {
		connection_fail_violation(connection, "a write that does not fit its buffer");
		return;
	}
	part->moved = filled->size;
	part->rails = filled->size ? (uint8_t)((1u << lane->port_count) - 1) : 0;
	write_finish_receive(lane, part);
}
