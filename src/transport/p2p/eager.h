/*
 * A small message that leaves before its buffer is advertised, which saves it a trip.
 *
 * The receiver grants each connection a window of a few such messages, and sets an rx buffer aside
 * for each. A slot of the window is in use until its message has arrived and its buffer is known.
 * Each slot has its own path, so that a burst spreads over the rails.
 *
 * Both ends match in the order of sending, by the usual rule: a message fills the first buffer with
 * its tag that the sender had not heard of, and that no earlier message has taken.
 */
#ifndef WEFT_TRANSPORT_P2P_EAGER_H
#define WEFT_TRANSPORT_P2P_EAGER_H

#include "transport/lane/peer.h"

/* One more than the largest message that this end allows; 0 if it allows none. */
static inline uint16_t eager_own_limit(const struct lane *lane)
{
	const struct provider *provider = lane->provider;
	uint64_t largest = MIN(lane->device->settings->eager_max,
			       provider->max_send - sizeof(struct wire_long_eager));

	/*
	 * An ordered send cannot be repeated, so an outage would kill a sender that is only early.
	 */
	return largest && lane->writes && !provider->orders_sends ? (uint16_t)(largest + 1) : 0;
}

/* Only a NIC's write is known to keep each line of NCCL's LL128 protocol whole. */
static inline bool eager_could_be_ll128(size_t size)
{
	return size && size % ORDERED_LINE == 0;
}

static inline struct route *eager_route(struct peer *peer, unsigned int first_path,
					unsigned int slot)
{
	return &peer->control[(first_path + slot) % peer->paths];
}

#endif
