#include "transport/lane/control_rx.h"

void control_rx_drop(struct operation *rx)
{
	struct iface *iface = rx->route->iface;

	pool_return(rx->kind == OPERATION_CONTROL_RX ? &iface->rx_buffers
						     : &iface->immediate_receives,
		    rx);
}

bool control_rx_recover(struct lane *lane, struct operation *rx, int error)
{
	if (error == POST_REFUSED) {
		lane_defer(lane, &lane->retries, &rx->link);
		return false;
	}
	lane->policy->iface_failed(lane, rx->route->iface,
				   failure_of_fabric("posting a receive", rx->route->iface->rail,
						     (struct fabric_error){ .code = error }));
	control_rx_drop(rx);
	return true;
}

bool control_rx_post(struct lane *lane, struct operation *rx)
{
	struct route *route = rx->route;
	struct local_buffer buffer =
		rx->kind == OPERATION_CONTROL_RX
			? iface_buffer(route->iface, rx->body, WIRE_MAX_MESSAGE)
			: iface_buffer(route->iface, route->iface->scratch, CACHE_LINE);
	int error =
		unlikely(lane->closed) ? 0 : post_receive(route->endpoint, buffer, &rx->context);

	return likely(!error) || control_rx_recover(lane, rx, error);
}

static void post_pool(struct lane *lane, struct pool *pool, enum operation_kind kind,
		      struct route *route)
{
	while (pool_available(pool) && !lane->failure.cause && !route->iface->failure.cause) {
		struct operation *rx = pool_take(pool);

		rx->kind = kind;
		rx->route = route;
		control_rx_post(lane, rx);
	}
}

void control_rx_post_all(struct lane *lane, struct iface *iface)
{
	post_pool(lane, &iface->rx_buffers, OPERATION_CONTROL_RX, &iface->inbound_control);
	post_pool(lane, &iface->immediate_receives, OPERATION_IMMEDIATE_RECEIVE,
		  &iface->inbound_data);
}
