/* Taking a buffer out of the ring of those that a receiver has advertised. */
#ifndef WEFT_TRANSPORT_P2P_ADVERT_RING_H
#define WEFT_TRANSPORT_P2P_ADVERT_RING_H

#include "transport/p2p/receiver.h"

/* The buffer waits no longer. Gives back what advert_tx_buffer took. */
static inline void advert_ring_withdraw(struct lane *lane, struct request *part)
{
	struct receiver *receiver = receiver_of(part->connection);
	size_t key_slot = part->key_slot;

	lane->credit += receiver->credit_per_buffer;
	receiver->ring[part->place] = NULL;
	receiver->key_slots.buffers[key_slot]--;
}

/* The same, because its message has arrived. */
static inline void advert_ring_fill(struct lane *lane, struct request *part)
{
	struct receiver *receiver = receiver_of(part->connection);

	advert_ring_withdraw(lane, part);
	receiver->arrived++;
}

/* Whether the peer may yet write into this buffer. */
static inline bool advert_ring_invites_write(const struct request *part)
{
	const struct connection *connection = part->connection;

	return part->state == REQUEST_ADVERTISED && part->mr &&
	       (!connection->handshake.peer_is_quiet || part->rx) && connection->lane->writes;
}

#endif
