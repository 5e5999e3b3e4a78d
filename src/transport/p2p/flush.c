#include "transport/p2p/flush.h"

#include "base/log.h"
#include "transport/conn/errors.h"
#include "transport/conn/transfer.h"

enum { FLUSH_BYTES = 4 };

int flush_post_read(struct operation *read)
{
	const struct request *flush = read->request;
	const struct region *region = flush->mr->region;
	struct iface *iface = read->route->iface;
	struct remote_buffer source = {
		.endpoint = iface->self.address,
		.address = (uintptr_t)flush->data + region->remote_bias,
		.key = region->on_rail[iface->self.rail].key,
	};

	return post_read(iface->data,
			 iface_buffer(iface, iface->scratch, MIN(flush->size, FLUSH_BYTES)), source,
			 &read->context);
}

int flush_post_reads(struct request *flush)
{
	for (; flush->rails; flush->rails &= flush->rails - 1) {
		struct iface *iface = &flush->connection->lane->ifaces[__builtin_ctz(flush->rails)];
		struct operation *read = transfer_take(flush, &iface->self, OPERATION_TRANSFER);
		int error = read ? transfer_posted(read, flush_post_read(read)) : POST_REFUSED;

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
	struct receiver *receiver = receiver_of(connection);

	receiver->flushing_rails |= connection->written_rails ? connection->written_rails
							      : receiver->default_flush_rails;
	connection->written_rails = 0;
	return receiver->flushing_rails;
}

enum status flush_start(struct connection *connection, const struct buffer *buffer, struct mr *mr,
			struct request **request)
{
	if (connection->has_failed)
		return connection_report(connection);
	if (!mr)
		return STATUS_OK;
	if (!pool_available(&connection->lane->conn.requests)) {
		log_warn("cannot flush: the limit of %d open requests on %s is reached.",
			 MAX_REQUESTS, connection->lane->device->name);
		return STATUS_SYSTEM;
	}

	uint8_t written = connection->written_rails, rails = rails_to_read(connection);

	if (!rails)
		return STATUS_OK;
	*request = request_take(connection, REQUEST_FLUSH, buffer, mr);
	(*request)->rails = rails;
	(*request)->own_rails = written;
	(*request)->avoided_rails = 0;
	(*request)->timer_seen = (*request)->waited_ms = 0;
	receiver_of(connection)->flushes++;
	connection->requests.open++;
	request_start(*request, receiver_of(connection)->post_flush);
	return STATUS_OK;
}
