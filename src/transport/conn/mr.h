/*
 * An mr is what one call of regMr returns: a connection's reference to a region. NCCL knows it by
 * an id, which is never valid twice.
 */
#ifndef WEFT_TRANSPORT_CONN_MR_H
#define WEFT_TRANSPORT_CONN_MR_H

#include "transport/conn/buffer.h"
#include "transport/conn/connection.h"

struct mr {
	struct connection *connection;
	/* Open until transport_deregister has made sure that no request will use it again. */
	struct region *region;
	/*
	 * The region after deregistration, if it must stay open for a send that the provider keeps.
	 */
	struct region *pinned;
	const struct lane *lane;
	uint64_t id;
	uint32_t holders; /* its unfinished requests, plus one until it is deregistered */
	uint8_t key_slot; /* where its keys were last advertised */
	struct list link;
};

/* A connection lists its mrs for as long as they are registered. */
static inline void mr_link(struct mr *mr)
{
	list_append(&mr->connection->mrs.all, &mr->link);
}

static inline void mr_unlink(struct mr *mr)
{
	list_remove(&mr->link);
}

static inline struct mr *mr_first(const struct connection *connection)
{
	const struct list *all = &connection->mrs.all;

	return list_is_empty(all) ? NULL : owner_of(all->next, struct mr, link);
}

/* Logs why a buffer was refused. */
void mr_explain_refusal(struct connection *connection, const struct buffer *buffer);

/* Finds a buffer's mr, and checks that it covers the buffer. An empty buffer has none. */
static inline enum status mr_resolve(struct connection *connection, const struct buffer *buffer,
				     struct mr **found)
{
	struct mr *mr =
		buffer->size ? slots_find(&connection->lane->conn.mrs, buffer->mr_id) : NULL;

	*found = mr;
	if (likely(mr && mr->connection == connection && mr->region &&
		   region_contains(mr->region, buffer->data, buffer->size)) ||
	    !buffer->size)
		return STATUS_OK;
	mr_explain_refusal(connection, buffer);
	return STATUS_ARGUMENT;
}

/* For an mr that is still registered. */
static inline bool mr_has_requests(const struct mr *mr)
{
	return mr->holders > 1;
}

void mr_free(struct mr *mr);

/* Drops one holder, and frees the mr with the last. */
static inline void mr_release(struct mr *mr)
{
	if (unlikely(--mr->holders == 0))
		mr_free(mr);
}

#endif
