/*
 * Sending control messages. Each is written into a tx buffer of its iface, which is an operation
 * with a body. Once it is given to control_tx_send, it is retried until it has arrived, has failed
 * or is no longer needed.
 */
#ifndef WEFT_TRANSPORT_LANE_CONTROL_TX_H
#define WEFT_TRANSPORT_LANE_CONTROL_TX_H

#include "transport/lane/peer.h"

static inline struct wire_header *header_of(struct operation *tx)
{
	return (struct wire_header *)tx->body;
}

/* Of an EAGER message: the bytes that follow its header. It lies in the unused part of the body. */
static inline struct local_buffer *control_tx_payload(struct operation *tx)
{
	return (struct local_buffer *)(tx->body + sizeof(struct wire_long_eager));
}

/*
 * The last quarter of an iface's tx buffers is kept for peers that hold none. Otherwise a few
 * paused peers could come to hold them all.
 */
static inline uint32_t control_tx_reserve(const struct route *route)
{
	return route->iface->tx_buffers.capacity / 4;
}

static inline bool control_tx_has_room(const struct route *route)
{
	const struct pool *pool = &route->iface->tx_buffers;
	uint32_t reserved = route->operations ? control_tx_reserve(route) : 0;

	return likely(route->operations < route->max_operations && pool_available(pool) > reserved);
}

/* Takes a tx buffer and fills in its header. The caller has checked that the iface has one. */
static inline struct operation *control_tx_begin(struct route *route, uint64_t token,
						 struct wire_header header)
{
	struct operation *tx = pool_take(&route->iface->tx_buffers);

	route->operations++;
	tx->route = route;
	tx->request = NULL;
	tx->token = token;
	tx->kind = OPERATION_CONTROL_TX;
	tx->is_diverted = false;
	tx->age = 0;
	*(struct wire_header *)tx->body = header;
	return tx;
}

/* Only a keepalive belongs to no connection. */
static inline bool control_tx_is_keepalive(const struct operation *tx)
{
	return !tx->token;
}

/* Whether it is a keepalive that goes as an RDMA write. keepalive.h says why some do. */
static inline bool control_tx_is_write(const struct operation *tx)
{
	return control_tx_is_keepalive(tx) && path_of(tx->route)->keepalive.is_write;
}

/* Whether a tx buffer, free or not, holds a message that has yet to get through. */
static inline bool control_tx_is_undelivered(const struct operation *tx)
{
	return tx->kind == OPERATION_CONTROL_TX && !control_tx_is_keepalive(tx) && !tx->is_diverted;
}

/*
 * Posts the first `length` bytes of the body. Returns false if the message has gone on the retry
 * list.
 */
bool control_tx_send(struct lane *lane, struct operation *tx, size_t length);

/* Posts a message that was taken off the retry list. Returns false if it is back on it. */
bool control_tx_retry(struct lane *lane, struct operation *tx);

/* How much the message is still worth, now that it would have to be sent again. */
enum need control_tx_need(const struct lane *lane, struct operation *tx);

/*
 * Frees the buffer of a message that has arrived. Returns the send that was waiting for it, which
 * the caller must settle, or NULL.
 */
struct request *control_tx_complete(struct lane *lane, struct operation *tx);
void control_tx_fail(struct lane *lane, struct operation *tx, struct fabric_error error);

/*
 * Frees the buffer of a message that the provider does not have, and fails any send that waits for
 * it.
 */
void control_tx_drop(struct lane *lane, struct operation *tx);

#endif
