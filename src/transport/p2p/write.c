#include "transport/p2p/write.h"

#include "transport/conn/handshake_tx.h"

/* Writes the next `length` bytes, on the next route. */
static ALWAYS_INLINE int post_piece(struct lane *lane, struct request *request, uint32_t length,
				    const uint64_t *immediate)
{
	struct route *route = request->route;

	if (!transfer_has_room(lane, route))
		return POST_REFUSED;
	FORGET_LOADS();
	tally_add(&route->endpoint->sent, length);

	struct operation *operation = transfer_begin(lane, request, route, OPERATION_TRANSFER);
	int error = post_write(route->endpoint,
			       request_buffer(request, route->rail, request->moved, length),
			       write_target(request->connection, route, request->key_slot,
					    request->remote_address + request->moved),
			       immediate, &operation->context);

	if (unlikely(error)) {
		tally_take_back(&route->endpoint->sent, length);
		return transfer_not_posted(operation, error);
	}
	route_note_post(route);
	request->moved += length;
	request->route = route->next;
	return 0;
}

static int post_stripes(struct request *request)
{
	struct lane *lane = request->connection->lane;

	do {
		uint32_t length = MIN(request->stripe_length, request->size - request->moved);
		uint64_t immediate = immediate_with_length(request->immediate, length);
		int error = post_piece(lane, request, length, &immediate);

		if (unlikely(error))
			return error;
		request->immediate += IMMEDIATE_NEXT_STRIPE;
	} while (request->moved != request->size);
	return 0;
}

static int post_filled(struct request *request)
{
	struct connection *connection = request->connection;
	struct operation *tx = control_tx_take(connection, WIRE_FILLED);

	if (!tx)
		return POST_REFUSED;

	struct wire_filled *filled = (struct wire_filled *)tx->body;

	filled->cookie = immediate_unpack(request->immediate).cookie;
	filled->size = request->size;
	if (!request->size)
		tally_add(&tx->route->endpoint->sent, 0);
	control_tx_attach(tx, request);
	control_tx_send(connection->lane, tx, sizeof(*filled));
	return 0;
}

static int post_plain_writes(struct request *request)
{
	struct lane *lane = request->connection->lane;
	int error = 0;

	while (!error && request->moved != request->size)
		error = post_piece(lane, request,
				   MIN(request->stripe_length, request->size - request->moved),
				   NULL);
	return error;
}

/* Only queued, since the caller is in the middle of a poll. */
void write_queue_filled(struct request *request)
{
	request->state = REQUEST_MOVING;
	request_stall(request, post_filled);
}

static void set_destination(struct request *request, const struct wire_buffer *advert,
			    struct route *route, uint32_t stripes, uint32_t stripe_length)
{
	request->remote_address = advert->address;
	request->immediate = (uint32_t)immediate_pack(
		(struct immediate){ .cookie = wire_cookie(advert), .stripes = stripes });
	request->key_slot = advert->key_slot;
	request->stripe_length = stripe_length;
	request->route = route;
}

void write_start(struct request *request, const struct wire_buffer *advert, bool with_immediates)
{
	struct connection *connection = request->connection;
	struct peer *peer = connection->peer;
	uint32_t size = MAX(request->size, 1);
	uint32_t stripe_min = (uint32_t)connection->lane->device->settings->stripe_min;
	uint32_t wanted = MIN(MAX(size / stripe_min, 1), peer->paths);
	uint32_t length = write_stripe_length(size, wanted);
	uint32_t stripes = DIV_ROUND_UP(size, length);

	set_destination(request, advert, peer->next_data, stripes,
			MIN(length, connection->params.max_transfer));
	if (stripes != peer->paths)
		for (uint32_t i = 0; i < stripes; i++)
			peer->next_data = peer->next_data->next;
	if (unlikely(!request->size)) {
		request_start(request, post_filled);
	} else if (likely(with_immediates && length <= connection->params.max_transfer)) {
		request_start(request, post_stripes);
	} else {
		request->state = REQUEST_WRITING;
		request_start(request, post_plain_writes);
	}
}

uint32_t write_longest_whole(const struct connection *connection)
{
	uint64_t unstriped = connection->peer->paths == 1
				     ? MAX_MESSAGE
				     : 2 * connection->lane->device->settings->stripe_min - 1;

	return (uint32_t)MIN(MIN(unstriped, MAX_MESSAGE), connection->params.max_transfer);
}

/* The request lacks its address, which the endpoint's last write message still has. */
void write_retry_whole(struct operation *operation, int error)
{
	struct request *request = operation->request;
	struct route *route = operation->route;
	const struct sender *sender = sender_of(request->connection);

	tally_take_back(&route->endpoint->sent, request->size);
	request->moved = 0;
	request->data = route->endpoint->write.source.iov_base;
	set_destination(request, &sender->adverts[(sender->oldest - 1) % WIRE_RING].buffer, route,
			1, request->size);
	if (transfer_not_posted(operation, error) == POST_REFUSED)
		request_stall(request, post_stripes);
}

void write_finish_plain(struct request *part, uint32_t size, uint8_t rails)
{
	struct connection *connection = part->connection;

	if (size > part->size) {
		connection_fail_violation(connection, "a write that does not fit its buffer");
		return;
	}
	tally_add(&connection->control->iface->received, size);
	part->moved = size;
	part->rails = rails;
	write_finish_receive(connection->lane, part);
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

	if (part && part->connection == connection)
		write_finish_plain(part, filled->size,
				   filled->size ? (uint8_t)((1u << lane->iface_count) - 1) : 0);
}
