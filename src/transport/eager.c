#include "transport/eager.h"

#include "transport/advertise.h"
#include "transport/inbox.h"
#include "transport/packet.h"
#include "transport/transfer.h"

uint16_t eager_own_limit(const struct lane *lane)
{
	uint64_t largest = MIN(lane->device->settings->eager_max,
			       lane->provider->max_send - sizeof(struct wire_eager));

	/* An ordered send cannot be repeated, so an outage would kill a sender that is only early.
	 */
	return largest && !lane->provider->orders_sends ? (uint16_t)(largest + 1) : 0;
}

void eager_send(struct request *request, struct operation *packet)
{
	struct connection *connection = request->connection;
	struct wire_eager *eager = (struct wire_eager *)packet->body;

	eager->header.number = (uint16_t)connection->sender.known;
	eager->header.count = connection->sender.eager_sent++;
	eager->tag = request->tag;
	connection->sender.eager_is_open = true;
	connection->sender.eager_tag = request->tag;
	request->moved = request->size;
	tally_add(&packet->route->endpoint->sent, request->size);
	packet_attach(packet, request);
	packet_send(connection->lane, packet, sizeof(*eager));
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
	struct port *port = part->inbox->route->port;
	struct operation *operation = transfer_take(part, &port->self, OPERATION_TRANSFER);

	if (!operation)
		return POST_REFUSED;
	return transfer_posted(
		operation,
		post_read(port->data, request_buffer(part, port->self.rail, 0, part->moved),
			  port_remote_buffer(port, part->inbox->body + sizeof(struct wire_eager)),
			  &operation->context));
}

static void fill(struct request *part, struct operation *inbox)
{
	struct connection *connection = part->connection;
	uint32_t size = inbox->length - (uint32_t)sizeof(struct wire_eager);

	if (unlikely(size > part->size)) {
		connection_note_truncation(connection, part->size);
		if (connection->has_failed) {
			inbox_post(connection->lane, inbox);
			return;
		}
	}
	tally_add(&inbox->route->port->received, size);
	part->moved = MIN(size, part->size);
	advertise_fill(connection->lane, part);
	part->state = REQUEST_MOVING;
	if (part->moved && part->handle->region->on_gpu) {
		part->rails = (uint8_t)(1u << inbox->route->rail);
		part->inbox = inbox;
		request_start(part, post_copy_to_gpu);
		return;
	}
	copy_in_words(part->data, inbox->body + sizeof(struct wire_eager), part->moved);
	request_finish(part);
	inbox_post(connection->lane, inbox);
}

/* Buffers that the sender knew of belong to earlier sends, whose bytes may be on the way. */
static struct request *find_buffer(const struct receiver *receiver, const struct wire_eager *eager)
{
	unsigned int unknown = (uint16_t)(receiver->posted - eager->header.number);

	for (unsigned int back = MIN(unknown, WIRE_WINDOW); back; back--) {
		struct request *part = receiver->window[(receiver->posted - back) % WIRE_WINDOW];

		if (part && part->tag == eager->tag)
			return part;
	}
	return NULL;
}

bool eager_receive(struct connection *connection, struct operation *inbox)
{
	const struct wire_eager *eager = (const struct wire_eager *)inbox->body;
	struct receiver *receiver = &connection->receiver;

	if (unlikely(connection->is_sender || inbox->length < sizeof(*eager) ||
		     inbox->length - sizeof(*eager) >= connection->eager_limit)) {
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
		fill(part, inbox);
	} else if (unlikely(receiver->early_message)) {
		connection_fail_violation(connection, "more eager messages than it may");
		return false;
	} else {
		receiver->early_message = inbox;
		shortcut_close(&connection->shortcut);
	}
	return true;
}

void eager_match_early_message(struct connection *connection)
{
	struct receiver *receiver = &connection->receiver;
	struct operation *inbox = receiver->early_message;
	struct wire_eager *eager = (struct wire_eager *)inbox->body;
	struct request *part = find_buffer(receiver, eager);

	if (part) {
		receiver->early_message = NULL;
		fill(part, inbox);
	} else {
		/* However long it waits, its short number must not come round again. */
		eager->header.number = (uint16_t)receiver->posted;
	}
}

void eager_drop_early_message(struct connection *connection)
{
	struct operation *inbox = connection->receiver.early_message;

	connection->receiver.early_message = NULL;
	if (inbox)
		inbox_post(connection->lane, inbox);
}
