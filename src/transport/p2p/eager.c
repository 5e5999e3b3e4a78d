#include "transport/p2p/eager.h"

#include "base/findings.h"
#include "transport/conn/errors.h"
#include "transport/lane/control_rx.h"
#include "transport/lane/control_tx.h"
#include "transport/p2p/advert_tx.h"

uint16_t eager_own_limit(const struct lane *lane)
{
	uint64_t largest = MIN(lane->device->settings->eager_max,
			       lane->provider->max_send - sizeof(struct wire_eager));

	/*
	 * An ordered send cannot be repeated, so an outage would kill a sender that is only early.
	 */
	return largest && !lane->provider->orders_sends ? (uint16_t)(largest + 1) : 0;
}

void eager_send(struct request *request, struct operation *tx)
{
	struct connection *connection = request->connection;
	struct wire_eager *eager = (struct wire_eager *)tx->body;

	eager->header.number = (uint16_t)sender_of(connection)->known;
	eager->header.count = sender_of(connection)->eager_sent++;
	eager->tag = request->tag;
	sender_of(connection)->eager_is_open = true;
	sender_of(connection)->eager_tag = request->tag;
	request->moved = request->size;
	tally_add(&tx->route->endpoint->sent, request->size);
	*control_tx_payload(tx) =
		request->size ? request_buffer(request, tx->route->rail, 0, request->size)
			      : (struct local_buffer){ 0 };
	control_tx_attach(tx, request);
	control_tx_send(connection->lane, tx, sizeof(*eager));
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

/* The NIC copies, by reading from itself: a CUDA call here could wait behind NCCL's kernel. */
static int post_copy_to_gpu(struct request *part)
{
	struct iface *iface = part->rx->route->iface;
	struct operation *operation = transfer_take(part, &iface->self, OPERATION_TRANSFER);

	if (!operation)
		return POST_REFUSED;
	return transfer_posted(
		operation,
		post_read(iface->data, request_buffer(part, iface->self.rail, 0, part->moved),
			  iface_remote_buffer(iface, part->rx->body + sizeof(struct wire_eager)),
			  &operation->context));
}

static void fill(struct request *part, struct operation *rx)
{
	struct connection *connection = part->connection;
	uint32_t size = rx->length - (uint32_t)sizeof(struct wire_eager);

	if (unlikely(size > part->size)) {
		connection_note_truncation(connection, part->size);
		if (connection->has_failed) {
			control_rx_post(connection->lane, rx);
			return;
		}
	}
	tally_add(&rx->route->iface->received, size);
	part->moved = MIN(size, part->size);
	advert_tx_fill(connection->lane, part);
	part->state = REQUEST_MOVING;
	if (part->moved && part->mr->region->on_gpu) {
		part->rails = (uint8_t)(1u << rx->route->rail);
		part->rx = rx;
		request_start(part, post_copy_to_gpu);
		return;
	}
	copy_in_words(part->data, rx->body + sizeof(struct wire_eager), part->moved);
	request_finish(part);
	control_rx_post(connection->lane, rx);
}

/* Buffers that the sender knew of belong to earlier sends, whose bytes may be on the way. */
static struct request *find_buffer(const struct receiver *receiver, const struct wire_eager *eager)
{
	unsigned int unknown = (uint16_t)(receiver->posted - eager->header.number);

	for (unsigned int back = MIN(unknown, WIRE_RING); back; back--) {
		struct request *part = receiver->ring[(receiver->posted - back) % WIRE_RING];

		if (part && part->tag == eager->tag)
			return part;
	}
	return NULL;
}

bool eager_receive(struct connection *connection, struct operation *rx)
{
	const struct wire_eager *eager = (const struct wire_eager *)rx->body;
	struct receiver *receiver = receiver_of(connection);

	if (unlikely(connection->is_sender || rx->length < sizeof(*eager) ||
		     rx->length - sizeof(*eager) >= connection->params.eager_limit)) {
		connection_fail_violation(connection, "a malformed eager message");
		return false;
	}
	if (unlikely(eager->header.count != receiver->eager_received)) {
		if ((uint8_t)(eager->header.count + 1) != receiver->eager_received)
			connection_fail_violation(connection, "an eager message out of turn");
		return false; /* Otherwise it was repeated after a time-out. */
	}
	receiver->eager_received++;

	struct request *part = find_buffer(receiver, eager);

	if (part) {
		fill(part, rx);
	} else if (unlikely(receiver->early_message)) {
		connection_fail_violation(connection, "more eager messages than it may");
		return false;
	} else {
		receiver->early_message = rx;
		fast_path_disable(&connection->fast_path);
	}
	return true;
}

void eager_match_early_message(struct connection *connection)
{
	struct receiver *receiver = receiver_of(connection);
	struct operation *rx = receiver->early_message;
	struct wire_eager *eager = (struct wire_eager *)rx->body;
	struct request *part = find_buffer(receiver, eager);

	if (part) {
		receiver->early_message = NULL;
		fill(part, rx);
	} else {
		/* Its 16-bit number must not wrap, however long the message waits. */
		eager->header.number = (uint16_t)receiver->posted;
	}
}

void eager_drop_early_message(struct connection *connection)
{
	struct operation *rx = receiver_of(connection)->early_message;

	receiver_of(connection)->early_message = NULL;
	if (rx)
		control_rx_post(connection->lane, rx);
}
