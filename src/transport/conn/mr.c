#include "transport/conn/mr.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/log.h"

/* Endpoints that could not be closed may use the region for ever. */
void mr_free(struct mr *mr)
{
	if (mr->pinned && !mr->lane->is_abandoned)
		region_release(mr->pinned);
	free(mr);
}

void mr_explain_refusal(struct connection *connection, const struct buffer *buffer)
{
	const struct mr *mr = slots_find(&connection->lane->conn.mrs, buffer->mr_id);
	const uint64_t call[] = { (uintptr_t)buffer->data, buffer->size, buffer->mr_id };
	uint32_t refused = hash_bytes(call, sizeof(call));

	/* Some NCCL releases repeat a failed call in a tight loop. */
	if (refused == connection->mrs.last_refused)
		return;
	connection->mrs.last_refused = refused;
	if (!mr || mr->connection != connection)
		log_warn("memory handle %#" PRIx64
			 " has been deregistered, or was not registered on this connection. Keep a "
			 "buffer registered until its collectives are done.",
			 buffer->mr_id);
	else
		log_warn("the buffer of %zu bytes at %p lies outside its registered range of %zu "
			 "bytes at %p. Register the whole buffer.",
			 buffer->size, buffer->data, mr->region ? mr->region->length : 0,
			 mr->region ? (void *)mr->region->start : NULL);
	fatal_error();
	if (connection->communicator && connection->communicator->drops_errors)
		fatal_start_countdown(connection);
}
