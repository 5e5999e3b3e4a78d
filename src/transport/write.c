#include "transport/write.h"

#include "transport/advertise.h"
#include "transport/packet.h"
#include "transport/transfer.h"

static unsigned int path_after(const struct peer *peer, unsigned int path, unsigned int steps)
{
	path += steps;
	return path >= peer->paths ? path - peer->paths : path;
}

/* Writes the next `length` bytes, on the next path. */
static inline int post_piece(struct request *request, uint32_t length, const uint64_t *immediate)
{
	struct connection *connection = request->connection;
	struct route *route = &connection->peer->data[request->next_path];
	struct operation *operation = transfer_take(request, route, OPERATION_TRANSFER);

	if (unlikely(!operation))
		return POST_REFUSED;

	struct remote_buffer target = {
		.endpoint = route->address,
		.address = request->remote_address + request->moved,
		.key = connection->sender.keys[request->key_slot].of_rail[route->remote_rail],
	};
	int error = transfer_posted(
		operation,
		post_write(route->endpoint,
			   request_buffer(request, route->rail, request->moved, length), target,
			   immediate, post_arrival_flags(connection->lane->provider),
			   &operation->context));

	if (likely(!error)) {
		request->moved += length;
		request->next_path = (uint8_t)path_after(connection->peer, request->next_path, 1);
	}
	return error;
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
	for (; request->next_stripe < request->stripes; request->next_stripe++) {
		uint32_t length = next_stripe_length(request);
		bool has_room = request->connection->lane->provider->length_in_immediate;
		uint64_t immediate = immediate_pack((struct immediate){
			.cookie = request->remote_cookie,
			.stripe = request->next_stripe,
			.stripes = request->stripes,
			.length = has_room ? length : 0,
		});
		int error = post_piece(request, length, &immediate);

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
			request, MIN(request->size - request->moved, connection->max_transfer),
			NULL);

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

void write_start(struct request *request, const struct offer *offer)
{
	struct connection *connection = request->connection;
	struct peer *peer = connection->peer;
	uint32_t stripe_min = (uint32_t)connection->lane->device->settings->stripe_min;
	uint32_t stripes =
		request->size < 2 * stripe_min ? 1 : MIN(request->size / stripe_min, peer->paths);
	bool fits = request->size && request->size <= (uint64_t)stripes * connection->max_transfer;

	request->remote_address = offer->address;
	request->remote_cookie = offer->cookie;
	request->key_slot = offer->key_slot;
	request->stripes = (uint8_t)stripes;
	request->next_path = (uint8_t)peer->next_path;
	peer->next_path = path_after(peer, peer->next_path, stripes);
	request_start(request, likely(fits) ? post_stripes : post_unstriped);
}

static void finish(struct request *part)
{
	if (part->moved)
		part->connection->receiver.key_slots[part->key_slot].is_confirmed = true;
	advertise_fill(part);
	request_finish(part);
}

void write_receive_immediate(struct lane *lane, unsigned int rail, uint64_t bits, size_t length)
{
	struct immediate immediate = immediate_unpack(bits);
	struct request *part = request_of_cookie(lane, immediate.cookie);
	unsigned int stripe = 1u << immediate.stripe;

	/* Late or repeated. */
	if (unlikely(!part || immediate.epoch || (part->seen_stripes & stripe) ||
		     lane->provider->protocol != PROTOCOL_WRITE))
		return;
	if (lane->provider->length_in_immediate)
		length = immediate.length;
	if (unlikely(immediate.stripe >= immediate.stripes || length > part->size - part->moved ||
		     (part->stripes && part->stripes != immediate.stripes))) {
		connection_fail_violation(part->connection, "a write that does not fit its buffer");
		return;
	}
	part->stripes = (uint8_t)immediate.stripes;
	part->seen_stripes |= stripe;
	part->rails |= 1u << rail;
	part->moved += (uint32_t)length;
	if (part->seen_stripes == (1u << immediate.stripes) - 1)
		finish(part);
}

void write_receive_filled(struct connection *connection, const void *message, size_t length)
{
	const struct wire_filled *filled = message;
	struct lane *lane = connection->lane;

	if (length != sizeof(*filled) || lane->provider->protocol != PROTOCOL_WRITE) {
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
	finish(part);
}
