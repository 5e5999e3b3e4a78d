/* The sender's side of eager messages. p2p/eager.h has the rules. */
#ifndef WEFT_TRANSPORT_P2P_EAGER_TX_H
#define WEFT_TRANSPORT_P2P_EAGER_TX_H

#include "transport/lane/control_tx.h"
#include "transport/p2p/eager.h"
#include "transport/p2p/sender.h"

static inline unsigned int eager_tx_next_slot(const struct connection *connection)
{
	return (unsigned int)sender_of(connection)->eager.sent &
	       (connection->params.eager_window - 1u);
}

/*
 * For a send whose buffer is not known yet. Returns the route on which it can leave now, or NULL if
 * it has to wait for its advert.
 */
static inline struct route *eager_tx_find_route(struct connection *connection,
						const struct buffer *buffer, const struct mr *mr)
{
	const struct eager_window *window = &sender_of(connection)->eager;
	unsigned int slot = eager_tx_next_slot(connection);

	if (buffer->size >= connection->params.eager_limit || (uint32_t)buffer->tag > UINT16_MAX ||
	    (window->unmatched | window->undelivered) >> slot & 1)
		return NULL;
	/* Other providers would copy GPU memory with the CPU, and promise no order. */
	if (!connection->lane->provider->is_efa_direct &&
	    (eager_could_be_ll128(buffer->size) || (mr && mr->region->on_gpu)))
		return NULL;

	struct route *route = eager_route(connection->peer, connection->params.eager_path, slot);

	return control_tx_has_room(route) && !path_of(route)->is_down &&
			       (!mr || region_is_on_rail(mr->region, route->rail))
		       ? route
		       : NULL;
}

/* Gives an EAGER its payload, and makes it an operation of the send. */
static inline void eager_tx_attach(struct operation *tx, struct request *request)
{
	*control_tx_payload(tx) =
		request->size ? request_buffer(request, tx->route->rail, 0, request->size)
			      : (struct local_buffer){ 0 };
	control_tx_attach(tx, request);
}

/* Takes the next slot, and writes the message into a tx buffer. Sets its `length`. */
struct operation *eager_tx_prepare(struct request *request, struct route *route, bool is_long);

/* The same, and sends it. The send is done once the message has arrived. */
void eager_tx_start(struct request *request, struct route *route);

/* Frees its share of the slot. */
static inline void eager_tx_note_delivery(const struct request *request)
{
	sender_of(request->connection)->eager.undelivered &= (uint8_t)~request->eager_bit;
}

/* A buffer has become known. Returns true if an eager message has taken it. */
bool eager_tx_match(struct connection *connection, uint64_t number, int32_t tag);

#endif
