/*
 * The receives that a lane keeps posted: rx buffers, in which control messages arrive, and empty
 * receives for NICs on which an immediate uses one up.
 */
#ifndef WEFT_TRANSPORT_LANE_CONTROL_RX_H
#define WEFT_TRANSPORT_LANE_CONTROL_RX_H

#include "transport/lane/lane.h"
#include "wire/wire.h"

void control_rx_post_all(struct lane *lane, struct iface *iface);

/* Posts either kind again. Returns false if it was refused, and has gone on the retry list. */
bool control_rx_post(struct lane *lane, struct operation *rx);

/* Returns one to its pool instead of posting it, once its iface or lane has failed. */
void control_rx_drop(struct operation *rx);

/* For a post that has failed or was refused. Returns as control_rx_post does. */
bool control_rx_recover(struct lane *lane, struct operation *rx, int error);

/* The inner part of control_rx_post, for the data path, which knows what kind it has. */
static ALWAYS_INLINE bool control_rx_post_into(struct lane *lane, struct operation *rx, void *bytes,
					       size_t length)
{
	struct route *route = rx->route;
	int error = unlikely(lane->closed)
			    ? 0
			    : post_receive(route->endpoint,
					   iface_buffer(route->iface, bytes, length), &rx->context);

	return likely(!error) || control_rx_recover(lane, rx, error);
}

/* control_rx_post for an rx buffer that a poll has just read, so that the lane is open. */
static ALWAYS_INLINE void control_rx_repost(struct lane *lane, struct operation *rx)
{
	struct iface *iface = rx->route->iface;
	int error = post_receive(&iface->control, iface_buffer(iface, rx->body, WIRE_MAX_MESSAGE),
				 &rx->context);

	if (unlikely(error))
		control_rx_recover(lane, rx, error);
}

#endif
