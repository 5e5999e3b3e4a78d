/* What one registration call returned. NCCL knows it by an id, which is never valid twice. */
#ifndef WEFT_TRANSPORT_HANDLE_H
#define WEFT_TRANSPORT_HANDLE_H

#include <stdlib.h>

#include "transport/connection.h"

struct handle {
	struct connection *connection;
	/* Open until handle_close has made sure that no request will use it again. */
	struct region *region;
	uint64_t id;
	uint32_t requests; /* that are unfinished */
	bool is_active;
	uint8_t key_slot; /* where its keys were last advertised */
	struct list link;
};

/* Called without the lock. */
void handles_close_all(struct connection *connection);

/* Logs why a buffer was refused. */
void handle_explain_refusal(struct connection *connection, const struct buffer *buffer);

/* NULL unless the buffer names a handle of this connection, and lies within its range. */
static inline struct handle *handle_find(const struct lane *lane,
					 const struct connection *connection,
					 const struct buffer *buffer)
{
	struct handle *handle = slots_find(&lane->handles, buffer->handle);

	return likely(handle && handle->connection == connection && handle->region &&
		      region_contains(handle->region, buffer->data, buffer->size))
		       ? handle
		       : NULL;
}

/* The same, but it says why it refuses. An empty buffer has no handle. */
static inline enum status handle_resolve(struct connection *connection, const struct buffer *buffer,
					 struct handle **found)
{
	*found = buffer->size ? handle_find(connection->lane, connection, buffer) : NULL;
	if (likely(*found || !buffer->size))
		return STATUS_OK;
	handle_explain_refusal(connection, buffer);
	return STATUS_ARGUMENT;
}

static inline void handle_free_if_unused(struct handle *handle)
{
	if (unlikely(!handle->is_active && handle->requests == 0))
		free(handle);
}

#endif
