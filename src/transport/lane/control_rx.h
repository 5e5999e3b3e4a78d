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

/* As control_rx_post, for an rx buffer that has just been read. Several share a doorbell. */
static ALWAYS_INLINE void control_rx_recycle(struct lane *lane, struct operation *rx)
{
	struct iface *iface = rx->route->iface;

	if (!(++iface->recycled & iface->recycle_mask)) {
		control_rx_post(lane, rx);
		return;
	}

	int error = post_receive_with_next(
		&iface->control, iface_buffer(iface, rx->body, WIRE_MAX_MESSAGE), &rx->context);

	if (unlikely(error))
		control_rx_recover(lane, rx, error);
}

#endif
