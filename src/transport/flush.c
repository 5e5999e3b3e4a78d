/*
 * A completion says that the NIC has a write, not that the GPU can see it. A read of that GPU's
 * memory cannot pass the same NIC's earlier writes on PCIe, so one is made on every rail that
 * wrote.
 */
#include "transport/flush.h"

#include "base/log.h"
#include "transport/transfer.h"

#define SETTLING (25 * MILLISECOND)
#define READ_STALL SECOND

enum { FLUSH_BYTES = 4 };

static int post_read_on(struct request *request, struct port *port)
{
	const struct region *region = request->handle->region;
	struct operation *operation = transfer_take(request, &port->self, OPERATION_TRANSFER);
	struct remote_buffer source = {
		.endpoint = port->self.address,
		.address = (uintptr_t)request->data + region->remote_bias,
		.key = region->on_rail[port->self.rail].key,
	};

	if (!operation)
		return POST_REFUSED;

	int error = post_read(port->data,
			      port_buffer(port, port->scratch, MIN(request->size, FLUSH_BYTES)),
			      source, &operation->context);

	if (likely(!error || error == POST_REFUSED || !request->connection->fails_over))
		return transfer_posted(operation, error);
	transfer_return(request->connection->lane, operation);
	port->counts.errors++;
	request->shunned_rails |= port->rail_bit;
	return POST_REFUSED;
}

static bool can_read(const struct request *request, const struct port *port)
{
	return region_is_on_rail(request->handle->region, port->self.rail) && !port->failure.cause;
}

/* A rail that is shunned stalls the flush, until the watch puts another in its place. */
static int post_reads(struct request *request)
{
	for (; request->rails; request->rails &= request->rails - 1) {
		struct port *port =
			&request->connection->lane->ports[__builtin_ctz(request->rails)];

		if (unlikely(!can_read(request, port)))
			request->shunned_rails |= port->rail_bit;

		int error = request->shunned_rails & port->rail_bit ? POST_REFUSED
								    : post_read_on(request, port);

		if (error)
			return error;
	}
	return 0;
}

static void shun(struct request *flush, const struct port *port)
{
	flush->shunned_rails |= port->rail_bit;
	flush->rails |= port->rail_bit;
	if (!flush->post)
		request_stall(flush, post_reads);
}

void flush_take_error(struct lane *lane, struct operation *read)
{
	struct request *flush = read->request;
	const struct port *port = read->route->port;

	transfer_return(lane, read);
	shun(flush, port);
}

/* A hung NIC may never end them. They land in scratch memory, so they can do no harm. */
static void abandon_reads(struct lane *lane, struct request *flush)
{
	if (flush->rails) /* The first that is left to post finds no room. */
		flush->shunned_rails |= flush->rails & -flush->rails;
	for (uint32_t i = 0; flush->operations && i < lane->operations.touched; i++) {
		struct operation *read = pool_entry(&lane->operations, i);

		if (read->kind != OPERATION_TRANSFER || read->request != flush)
			continue;
		read->kind = OPERATION_STRIPE;
		read->request = NULL;
		flush->operations--;
		shun(flush, read->route->port);
	}
}

/* One whose path to the peer is up, if there is any. Returns its bit, or 0. */
static uint8_t find_substitute(const struct request *flush)
{
	const struct peer *peer = flush->connection->peer;
	uint8_t found = 0;

	for (unsigned int i = 0; i < peer->paths; i++) {
		const struct port *port = peer->control[i].port;

		if (!can_read(flush, port) || flush->shunned_rails & port->rail_bit)
			continue;
		found = port->rail_bit;
		if (!peer->path[i].is_down)
			break;
	}
	return found;
}

/* Overlapping flushes would otherwise hand the failed rail on to each other for ever. */
static void recount_flushing_rails(struct connection *connection)
{
	struct request_cursor cursor = requests_first(connection);
	uint8_t rails = 0;

	for (const struct request *request; (request = requests_next(&cursor));)
		if (request->kind == REQUEST_FLUSH && request->state == REQUEST_MOVING)
			rails |= request->own_rails;
	connection->receiver.flushing_rails = rails;
}

void flush_review(struct lane *lane, struct request *flush)
{
	if (!flush->flush_seen)
		flush->flush_seen = lane->now;
	if (lane->now - flush->flush_seen >= READ_STALL)
		abandon_reads(lane, flush);
	if (!(flush->rails & flush->shunned_rails) || lane->now - flush->flush_seen < SETTLING)
		return;

	uint8_t substitute = find_substitute(flush);

	flush->flush_seen = lane->now;
	if (!substitute) {
		flush->shunned_rails = 0; /* Every NIC has failed it, so each gets another try. */
		return;
	}
	flush->rails = (flush->rails & ~flush->shunned_rails) | substitute;
	flush->own_rails = (flush->own_rails & ~flush->shunned_rails) | substitute;
	recount_flushing_rails(flush->connection);
}

/*
 * Which receive a flush is for is not said. Any that NCCL has seen done is covered by these rails:
 * those written since the last flush, and those of flushes that have not finished.
 */
static uint8_t rails_to_read(struct connection *connection)
{
	struct receiver *receiver = &connection->receiver;
	/* With failover, not a rail more than is needed: any other may have failed. */
	unsigned int otherwise =
		connection->fails_over ? 0 : (1u << connection->lane->port_count) - 1;

	receiver->flushing_rails |=
		connection->written_rails ? connection->written_rails : otherwise;
	connection->written_rails = 0;
	return receiver->flushing_rails;
}

static enum status start(struct connection *connection, const struct buffer *buffer,
			 struct handle *handle, struct request **request)
{
	if (connection->has_failed)
		return connection_report(connection);
	if (!handle)
		return STATUS_OK;
	if (!pool_available(&connection->lane->requests)) {
		log_warn("cannot flush: the limit of %d open requests on %s is reached.",
			 MAX_REQUESTS, connection->lane->device->name);
		return STATUS_SYSTEM;
	}

	uint8_t written = connection->written_rails, rails = rails_to_read(connection);

	if (!rails)
		return STATUS_OK;
	*request = request_take(connection, REQUEST_FLUSH, buffer, handle);
	(*request)->rails = rails;
	(*request)->own_rails = written;
	(*request)->shunned_rails = 0;
	(*request)->flush_seen = 0;
	connection->receiver.flushes++;
	connection->requests++;
	request_start(*request, post_reads);
	return STATUS_OK;
}

enum status transport_flush(struct connection *connection, const struct buffer *buffers, int count,
			    struct request **request)
{
	const struct buffer *chosen = NULL;
	struct handle *handle, *chosen_handle = NULL;
	enum status status = STATUS_OK;

	*request = NULL;
	if (unlikely(connection->is_sender)) {
		log_warn("cannot flush: this is the sending end of the connection.");
		return STATUS_ARGUMENT;
	}
	lane_lock(connection->lane);
	/* A connection's GPU buffers are all on one GPU, so any of them will do. */
	for (int i = 0; i < count && !status; i++) {
		status = handle_resolve(connection, &buffers[i], &handle);
		if (!status && handle && (!chosen || handle->region->on_gpu)) {
			chosen = &buffers[i];
			chosen_handle = handle;
		}
	}
	if (!status)
		status = start(connection, chosen, chosen_handle, request);
	lane_unlock(connection->lane);
	return status;
}
