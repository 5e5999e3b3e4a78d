/* What one registration call returned. NCCL knows it by an id, which is never valid twice. */
#ifndef WEFT_TRANSPORT_HANDLE_H
#define WEFT_TRANSPORT_HANDLE_H

#include "transport/connection.h"

struct handle {
	struct connection *connection;
	/* Open until handle_close has made sure that no request will use it again. */
	struct region *region;
	struct region
		*pinned; /* the same, afterwards, if a send had to be left with the provider */
	const struct lane *lane;
	uint64_t id;
	uint32_t holders; /* its unfinished requests, and NCCL for as long as it is active */
	uint8_t key_slot; /* where its keys were last advertised */
	struct list link;
};

/* Called without the lock. */
void handles_close_all(struct connection *connection);

/* Logs why a buffer was refused. */
void handle_explain_refusal(struct connection *connection, const struct buffer *buffer);

/* Finds the handle of a buffer, and checks its range. An empty buffer has no handle. */
static inline enum status handle_resolve(struct connection *connection, const struct buffer *buffer,
					 struct handle **found)
{
	struct handle *handle =
		buffer->size ? slots_find(&connection->lane->handles, buffer->handle) : NULL;

	*found = handle;
	if (likely(handle && handle->connection == connection && handle->region &&
		   region_contains(handle->region, buffer->data, buffer->size)) ||
	    !buffer->size)
		return STATUS_OK;
	handle_explain_refusal(connection, buffer);
	return STATUS_ARGUMENT;
}

/* For one that is still active. */
static inline bool handle_has_requests(const struct handle *handle)
{
	return handle->holders > 1;
}

void handle_free(struct handle *handle);

static inline void handle_let_go(struct handle *handle)
{
	if (unlikely(--handle->holders == 0))
		handle_free(handle);
}

#endif
