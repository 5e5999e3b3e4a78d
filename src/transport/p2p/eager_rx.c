#include "transport/p2p/eager_rx.h"

#include "transport/lane/control_rx.h"
#include "transport/p2p/advert_ring.h"
#include "transport/p2p/write.h"

/*
 * A message that is unread in one rail's queue holds up later ones that were read from another's.
 * Its buffer stays in the ring meanwhile, which bounds how far the sender can get.
 */
enum { FURTHEST_AHEAD = WIRE_RING + WIRE_EAGER_WINDOW };

static_assert(FURTHEST_AHEAD + WIRE_EAGER_WINDOW <= EAGER_IS_LONG, "a short sequence number tells");

/* Takes or returns one rx buffer for each slot. Returns the fewest that this leaves on a rail. */
static int32_t change_grants(const struct connection *connection, unsigned int window,
			     int32_t change)
{
	int32_t fewest = INT32_MAX;

	for (unsigned int slot = 0; slot < window; slot++) {
		struct iface *iface =
			eager_route(connection->peer, connection->params.eager_path, slot)->iface;

		iface->eager_grants += change;
		fewest = MIN(fewest, iface->eager_grants);
	}
	return fewest;
}

/* Windows shrink as the buffers run out, so that later connections still get one. */
void eager_rx_grant(struct connection *connection)
{
	static const struct {
		uint8_t window, quarters_left;
	} choices[] = { { WIRE_EAGER_WINDOW, 2 }, { 2, 1 }, { 1, 0 } };
	uint16_t limit = eager_own_limit(connection->lane);
	int32_t total = connection->control->iface->max_eager_grants;

	connection->params.eager_path = connection->control->path;
	for (size_t i = 0; limit && i < LENGTH(choices); i++) {
		if (change_grants(connection, choices[i].window, -1) >=
		    total * choices[i].quarters_left / 4) {
			connection->params.eager_window = choices[i].window;
			connection->params.eager_limit = limit;
			return;
		}
		change_grants(connection, choices[i].window, 1);
	}
}

void eager_rx_revoke_grant(struct connection *connection)
{
	change_grants(connection, connection->params.eager_window, 1);
}

static struct wire_eager *head_of(struct operation *rx)
{
	return (struct wire_eager *)rx->body;
}

static size_t header_length(struct operation *rx)
{
	return head_of(rx)->header.count & EAGER_IS_LONG ? sizeof(struct wire_long_eager)
							 : sizeof(struct wire_eager);
}

struct iovec eager_rx_payload(struct operation *rx)
{
	return (struct iovec){ rx->body + header_length(rx), rx->length - header_length(rx) };
}

/* A GPU may be polling LL flags in this memory, so each 8 bytes must appear at once. */
static void copy_in_words(char *to, const char *from, size_t size)
{
	typedef uint64_t __attribute__((may_alias)) word;
	size_t words = (uintptr_t)to % sizeof(word) ? 0 : size / sizeof(word);

	for (size_t i = 0; i < words; i++)
		((volatile word *)to)[i] = ((const word *)from)[i];
	for (size_t i = words * sizeof(word); i < size; i++)
		to[i] = from[i];
}

int eager_rx_post_write(struct operation *write, void *payload)
{
	const struct request *part = write->request;
	const struct region *region = part->mr->region;
	const struct route *route = write->route;
	uint32_t length = part->moved;
	struct remote_buffer target = {
		.endpoint = route->address,
		.address = (uintptr_t)part->data + region->remote_bias,
		.key = region->on_rail[route->rail].key,
	};
	uint64_t immediate = immediate_pack((struct immediate){
		.cookie = request_cookie(part->connection->lane, part),
		.stripe = COPY_IMMEDIATE,
		.stripes = COPY_EVENTS,
		.length = length,
	});

	return post_write(route->endpoint, iface_buffer(route->iface, payload, length), target,
			  &immediate, &write->context);
}

/* The immediate needs no credit: it takes the place in the queue of the rx buffer that is held. */
int eager_rx_post_copy(struct request *part)
{
	struct operation *write =
		transfer_take(part, &part->rx->route->iface->loopback, OPERATION_TRANSFER);

	return write ? transfer_posted(write, eager_rx_post_write(
						      write, eager_rx_payload(part->rx).iov_base))
		     : POST_REFUSED;
}

static void finish(struct request *part)
{
	struct connection *connection = part->connection;

	write_finish_receive(connection->lane, part);
	request_drop_rx(connection->lane, part);
	if (connection->ops->eager_matched)
		connection->ops->eager_matched(connection);
}

void eager_rx_note_copy(struct request *part, enum copy_event event)
{
	part->seen_stripes |= 1u << event;
	if (part->seen_stripes == (1u << COPY_EVENTS) - 1)
		finish(part);
}

static void fill(struct request *part, struct operation *rx)
{
	struct connection *connection = part->connection;
	struct iovec payload = eager_rx_payload(rx);
	uint32_t size = MIN((uint32_t)payload.iov_len, part->size);

	if (unlikely(payload.iov_len > part->size)) {
		connection_note_truncation(connection, part->size);
		if (connection->has_failed) {
			control_rx_post(connection->lane, rx);
			return;
		}
	}
	part->rx = rx;
	part->moved = size;
	if (size && (part->mr->region->on_gpu || (eager_could_be_ll128(payload.iov_len) &&
						  connection->lane->provider->is_efa_direct))) {
		part->stripes = COPY_EVENTS;
		part->own_rails = part->avoided_rails = 0;
		part->timer_seen = part->waited_ms = 0;
		request_start(part, receiver_of(connection)->post_copy);
		return;
	}
	tally_add(&rx->route->iface->received, size);
	copy_in_words(part->data, payload.iov_base, size);
	finish(part);
}

/* Buffers that the sender knew of belong to earlier sends, whose bytes may be on the way. */
static struct request *find_buffer(const struct receiver *receiver, const struct wire_eager *eager)
{
	uint32_t unknown = (uint32_t)receiver->posted - eager->first_unknown;

	for (uint32_t back = MIN(unknown, WIRE_RING); back; back--) {
		struct request *part = receiver->ring[(receiver->posted - back) % WIRE_RING];

		if (part && part->tag == eager->header.number && !part->stripes)
			return part;
	}
	return NULL;
}

static struct operation *first_of(const struct list *list)
{
	return list_is_empty(list) ? NULL : owner_of(list->next, struct operation, link);
}

void eager_rx_match_early_messages(struct connection *connection)
{
	struct receiver *receiver = receiver_of(connection);

	list_for_each_safe(node, &receiver->eager.early) {
		struct operation *rx = owner_of(node, struct operation, link);
		struct request *part = find_buffer(receiver, head_of(rx));

		if (!part) {
			/* Its short number must not wrap, however long it waits. */
			head_of(rx)->first_unknown = (uint32_t)receiver->posted;
			continue;
		}
		list_remove(node);
		receiver->eager.early_count--;
		fill(part, rx);
		if (connection->has_failed)
			return;
	}
}

/* Takes the next message in the order of sending. */
static void take_in_turn(struct connection *connection, struct operation *rx)
{
	struct receiver *receiver = receiver_of(connection);
	struct request *part = find_buffer(receiver, head_of(rx));

	receiver->eager.received++;
	if (part) {
		fill(part, rx);
		return;
	}
	list_append(&receiver->eager.early, &rx->link);
	fast_path_disable(&connection->fast_path);
	if (++receiver->eager.early_count > connection->params.eager_window)
		connection_fail_violation(connection, "more eager messages than it may");
}

/* Keeps them sorted by their sequence, which is in `token`. Returns false for a repetition. */
static bool keep_out_of_turn(struct receiver *receiver, struct operation *rx)
{
	struct list *later = receiver->eager.out_of_turn.next;

	for (; later != &receiver->eager.out_of_turn; later = later->next) {
		uint64_t sequence = owner_of(later, struct operation, link)->token;

		if (sequence == rx->token)
			return false;
		if (sequence > rx->token)
			break;
	}
	list_append(later, &rx->link);
	return true;
}

/* How many messages it is ahead of the next one in turn. Negative if it has come before. */
static int64_t lead_of(const struct receiver *receiver, struct operation *rx)
{
	uint8_t count = head_of(rx)->header.count;

	if (count & EAGER_IS_LONG)
		return (int64_t)(((struct wire_long_eager *)rx->body)->sequence -
				 receiver->eager.received);
	return (int64_t)((count - receiver->eager.received + WIRE_EAGER_WINDOW) % EAGER_IS_LONG) -
	       WIRE_EAGER_WINDOW;
}

bool eager_rx_receive(struct connection *connection, struct operation *rx)
{
	struct receiver *receiver = receiver_of(connection);

	if (unlikely(connection->is_sender || rx->length < header_length(rx) ||
		     rx->length - header_length(rx) >= connection->params.eager_limit)) {
		connection_fail_violation(connection, "a malformed eager message");
		return false;
	}

	int64_t lead = lead_of(receiver, rx);

	if (unlikely(lead)) {
		if (lead >= FURTHEST_AHEAD)
			connection_fail_violation(connection, "an eager message out of turn");
		rx->token = receiver->eager.received + (uint64_t)lead;
		return lead > 0 && !connection->has_failed && keep_out_of_turn(receiver, rx);
	}
	take_in_turn(connection, rx);
	while ((rx = first_of(&receiver->eager.out_of_turn)) &&
	       rx->token == receiver->eager.received) {
		list_remove(&rx->link);
		take_in_turn(connection, rx);
	}
	return true;
}

void eager_rx_drop_early_messages(struct connection *connection)
{
	struct receiver *receiver = receiver_of(connection);

	receiver->eager.early_count = 0;
	for (struct operation *rx; (rx = first_of(&receiver->eager.early)) ||
				   (rx = first_of(&receiver->eager.out_of_turn));) {
		list_remove(&rx->link);
		control_rx_post(connection->lane, rx);
	}
}
