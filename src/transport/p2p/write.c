#include "transport/p2p/write.h"

#include "transport/conn/handshake_tx.h"

/* A shorter message is too small a load to count, and its rail is the next in turn. */
enum { LONGEST_UNSCHEDULED = 4096 };

/* Writes the next `length` bytes. */
static ALWAYS_INLINE int post_piece(struct lane *lane, struct request *request, struct route *route,
				    uint32_t length, const uint64_t *immediate, uint8_t sample)
{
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
	operation->kind = OPERATION_WRITE;
	schedule_note_post(operation, length, sample);
	request->moved += length;
	return 0;
}

static ALWAYS_INLINE int post_each_stripe(struct request *request, bool with_immediates)
{
	struct lane *lane = request->connection->lane;
	struct peer *peer = request->connection->peer;

	do {
		struct cut cut =
			schedule_cut(lane, peer, request->unposted, request->size - request->moved);
		uint64_t immediate = immediate_with_length(request->immediate, cut.length);
		int error =
			post_piece(lane, request, &peer->data[cut.path], cut.length,
				   with_immediates ? &immediate : NULL, request->unposted.sample);

		if (unlikely(error))
			return error;
		request->immediate += IMMEDIATE_NEXT_STRIPE;
		schedule_advance(&request->unposted, cut);
	} while (request->unposted.count);
	return 0;
}

static int post_stripes(struct request *request)
{
	return post_each_stripe(request, true);
}

/* The usual long message, in fewer instructions: equal stripes on all paths, and no sample. */
static ALWAYS_INLINE void post_on_all_paths(struct lane *lane, struct peer *peer,
					    struct request *request)
{
	uint64_t immediate = immediate_with_length(
		request->immediate, schedule_equal_stripe(request->size, peer->paths));

	for (struct route *route = peer->data;; route++, immediate += IMMEDIATE_NEXT_STRIPE) {
		bool is_last = route->next == peer->data;

		if (is_last)
			immediate = immediate_with_length((uint32_t)immediate,
							  request->size - request->moved);

		int error = post_piece(lane, request, route, immediate_unpack(immediate).length,
				       &immediate, 0);

		if (unlikely(error == POST_REFUSED)) {
			request->immediate = (uint32_t)immediate;
			request->unposted.paths =
				(uint8_t)(peer->all_paths >> route->path << route->path);
			request->unposted.count = (uint8_t)(peer->paths - route->path);
			request_stall(request, post_stripes);
		}
		if (error || is_last)
			return;
	}
}

static int post_plain_stripes(struct request *request)
{
	return post_each_stripe(request, false);
}

/* For a message that is longer than the provider's longest write. */
static int post_long_message(struct request *request)
{
	struct connection *connection = request->connection;
	struct peer *peer = connection->peer;
	uint32_t piece = MIN(write_stripe_length(request->size, peer->paths),
			     connection->params.max_transfer);

	while (request->moved != request->size) {
		int error = post_piece(connection->lane, request, peer->next_data,
				       MIN(piece, request->size - request->moved), NULL, 0);

		if (error)
			return error;
		peer->next_data = peer->next_data->next;
	}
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

/* Only queued, since the caller is in the middle of a poll. */
void write_queue_filled(struct request *request)
{
	request->state = REQUEST_MOVING;
	request_stall(request, post_filled);
}

static void set_destination(struct request *request, const struct wire_buffer *advert,
			    uint32_t stripes)
{
	request->remote_address = advert->address;
	request->immediate = (uint32_t)immediate_pack(
		(struct immediate){ .cookie = wire_cookie(advert), .stripes = stripes });
	request->key_slot = advert->key_slot;
}

static NEVER_INLINE void start_any(struct request *request, const struct wire_buffer *advert,
				   bool with_immediates)
{
	struct connection *connection = request->connection;
	struct peer *peer = connection->peer;

	if (!request->size || request->size > connection->params.max_transfer) {
		set_destination(request, advert, 1);
		request->state = request->size ? REQUEST_WRITING : REQUEST_MOVING;
		request_start(request, request->size ? post_long_message : post_filled);
		return;
	}
	request->unposted = schedule_plan(connection->lane, peer, request->size, peer->all_paths);
	request->state = with_immediates ? REQUEST_MOVING : REQUEST_WRITING;
	set_destination(request, advert, request->unposted.count);
	request_start(request, with_immediates ? post_stripes : post_plain_stripes);
}

void write_start(struct request *request, const struct wire_buffer *advert, bool with_immediates)
{
	struct connection *connection = request->connection;
	struct lane *lane = connection->lane;
	struct peer *peer = connection->peer;

	if (unlikely(!with_immediates || request->size > connection->params.max_transfer ||
		     !list_is_empty(&connection->requests.stalled)) ||
	    !schedule_takes_all_paths(lane, peer, request->size)) {
		start_any(request, advert, with_immediates);
		return;
	}
	set_destination(request, advert, peer->paths);
	post_on_all_paths(lane, peer, request);
}

uint32_t write_longest_whole(const struct connection *connection)
{
	uint32_t longest = MIN(connection->params.max_transfer, MAX_MESSAGE);

	if (connection->peer->paths == 1)
		return longest;
	return MIN(MIN(longest, LONGEST_UNSCHEDULED),
		   2 * schedule_stripe_min(connection->lane) - 1);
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
	request->unposted = (struct stripes){ .paths = (uint8_t)(1u << route->path), .count = 1 };
	set_destination(request, &sender->adverts[(sender->oldest - 1) % WIRE_RING].buffer, 1);
	if (transfer_not_posted(operation, error) == POST_REFUSED)
		request_stall(request, post_stripes);
}

void write_finish_plain(struct request *part, uint32_t size, uint8_t rails)
{
	struct connection *connection = part->connection;

	if (size > part->size || part->rx) {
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
