/*
 * A small message that leaves before its buffer is advertised, which saves it a trip.
 *
 * A connection has at most one out whose buffer is unknown. So the receiver keeps at most one
 * rx buffer for it, and eager messages need no order among themselves.
 */
#ifndef WEFT_TRANSPORT_P2P_EAGER_H
#define WEFT_TRANSPORT_P2P_EAGER_H

#include "transport/p2p/sender.h"

/* One more than the largest message that this end allows; 0 if it allows none. */
uint16_t eager_own_limit(const struct lane *lane);

/* The receiver copies an eager message, and no copy is known to keep an LL128 line whole. */
static inline bool eager_could_be_ll128(size_t size)
{
	return size && size % ORDERED_LINE == 0;
}

static inline bool eager_is_possible(const struct connection *connection, size_t size,
				     const struct mr *mr)
{
	const struct sender *sender = sender_of(connection);

	/* libfabric before 2.6 cannot send a host header and a GPU payload together. */
	return size < connection->params.eager_limit && !sender->eager_is_open &&
	       sender->oldest == sender->known && sender->started == sender->finished &&
	       !eager_could_be_ll128(size) && !(mr && mr->region->on_gpu);
}

/* `tx` is a tx buffer that was taken for an EAGER of the request's connection. */
void eager_send(struct request *request, struct operation *tx);

/* Returns whether it has taken the rx buffer over. */
bool eager_receive(struct connection *connection, struct operation *rx);

/* Call this after advertising more buffers, if an eager message is waiting for one. */
void eager_match_early_message(struct connection *connection);
void eager_drop_early_message(struct connection *connection);

#endif
