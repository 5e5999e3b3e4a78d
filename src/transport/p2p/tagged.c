#include "transport/p2p/tagged.h"

#include "transport/conn/errors.h"
#include "transport/p2p/advert_ring.h"
#include "transport/p2p/sender.h"

static struct local_buffer next_segment(const struct request *request, const struct iface *iface)
{
	uint32_t length =
		MIN(request->size - request->moved, request->connection->params.max_transfer);

	/* An empty message has no region, and some providers want a descriptor all the same. */
	return length ? request_buffer(request, 0, request->moved, length)
		      : iface_buffer(iface, iface->scratch, 0);
}

static uint64_t next_tag(const struct request *request)
{
	return wire_tag(request->connection->params.stream, request->number, request->segment);
}

/*
 * Fabric efa sends a short message at once, in bounce buffers that a paused peer leaves occupied.
 * So it counts once for each of them.
 */
static void weigh(struct operation *operation, size_t length)
{
	enum { BOUNCE_BUFFER = 8 << 10, LONGEST_EAGER = 64 << 10 };

	if (length <= BOUNCE_BUFFER || length > LONGEST_EAGER)
		return;
	operation->weight = (uint16_t)DIV_ROUND_UP(length, BOUNCE_BUFFER);
	operation->route->operations += operation->weight - 1;
}

static int post_segments(struct request *request)
{
	struct connection *connection = request->connection;
	struct route *route = &connection->peer->data[0];

	for (;; request->segment++) {
		struct local_buffer segment = next_segment(request, route->iface);
		struct operation *operation = transfer_take(request, route, OPERATION_TRANSFER);

		if (!operation)
			return POST_REFUSED;
		weigh(operation, segment.bytes.iov_len);

		int error = transfer_posted(
			operation, post_tagged_send(route->endpoint, segment, route->address,
						    next_tag(request), &operation->context));

		if (error)
			return error;
		tally_add(&route->endpoint->sent, segment.bytes.iov_len);
		request->moved += (uint32_t)segment.bytes.iov_len;
		if (segment.bytes.iov_len < connection->params.max_transfer)
			return 0;
	}
}

static int post_next_receive(struct request *request)
{
	struct iface *iface = &request->connection->lane->ifaces[0];
	struct local_buffer segment = next_segment(request, iface);
	struct operation *operation =
		transfer_take(request, &iface->inbound_data, OPERATION_TAGGED_RECEIVE);

	if (!operation)
		return POST_REFUSED;
	operation->length = (uint32_t)segment.bytes.iov_len;
	request->tagged_receive = operation;
	return transfer_posted(
		operation,
		post_tagged_receive(iface->data, segment, next_tag(request), &operation->context));
}

void tagged_start(struct request *request, uint64_t number)
{
	request->number = (uint32_t)number;
	request->segment = 0;
	request_start(request, request->kind == REQUEST_SEND ? post_segments : post_next_receive);
}

void tagged_complete_receive(struct lane *lane, struct operation *operation, size_t length,
			     bool truncated)
{
	struct request *request = operation->request;
	struct connection *connection = request->connection;

	length = MIN(length, operation->length);
	if (request->state != REQUEST_WAITING && request->state != REQUEST_ADVERTISED) {
		transfer_complete(lane, operation);
		return;
	}
	transfer_return(lane, operation);
	tally_add(&lane->ifaces[0].received, length);
	request->moved += (uint32_t)length;
	if (unlikely(truncated))
		connection_note_truncation(connection, request->size);
	if (unlikely(connection->has_failed))
		return;
	if (unlikely(!truncated && length == connection->params.max_transfer)) {
		request->segment++;
		request_start(request, post_next_receive);
		return;
	}
	if (request->state == REQUEST_ADVERTISED)
		advert_ring_withdraw(lane, request);
	receiver_of(connection)->arrived++;
	request->rails = 1;
	request_finish(request);
}

void tagged_cancel_receives(struct connection *connection)
{
	if (connection->is_sender || connection->lane->closed)
		return;

	struct request_cursor cursor = requests_first(connection);

	for (struct request *request; (request = requests_next(&cursor));)
		if (request->kind == REQUEST_RECEIVE && request->operations)
			post_cancel(request->tagged_receive->route->endpoint,
				    &request->tagged_receive->context);
}

void tagged_write_off_sends(const struct mr *mr)
{
	const struct pool *operations = &mr->lane->operations;

	for (uint32_t i = 0; i < operations->touched; i++) {
		struct operation *send = pool_entry(operations, i);

		if (send->kind == OPERATION_TRANSFER && send->request->mr == mr) {
			send->route->operations -= send->weight;
			send->weight = 0;
		}
	}
}
