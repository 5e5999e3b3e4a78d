/*
 * A completion says that the NIC has a write, not that the GPU can see it. A read of that GPU's
 * memory cannot pass the same NIC's earlier writes on PCIe, so one is made on every rail that
 * wrote.
 */
#include "base/log.h"
#include "transport/transfer.h"

enum { FLUSH_BYTES = 4 };

static int post_reads(struct request *request)
{
	const struct region *region = request->handle->region;

	for (; request->rails; request->rails &= request->rails - 1) {
		int rail = __builtin_ctz(request->rails);
		struct port *port = &request->connection->lane->ports[rail];
		/* A NIC that has failed since it wrote is waited for, until the watch gives up. */
		struct operation *operation =
			region_is_on_rail(region, rail) && !port->failure.cause
				? transfer_take(request, &port->self, OPERATION_TRANSFER)
				: NULL;
		struct remote_buffer source = {
			.endpoint = port->self.address,
			.address = (uintptr_t)request->data + region->remote_bias,
			.key = region->on_rail[rail].key,
		};

		if (!operation)
			return POST_REFUSED;

		int error = transfer_posted(
			operation,
			post_read(port->data,
				  port_buffer(port, port->scratch, MIN(request->size, FLUSH_BYTES)),
				  source, &operation->context));

		if (error)
			return error;
	}
	return 0;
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

	uint8_t rails = rails_to_read(connection);

	if (!rails)
		return STATUS_OK;
	*request = request_take(connection, REQUEST_FLUSH, buffer, handle);
	(*request)->rails = rails;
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
