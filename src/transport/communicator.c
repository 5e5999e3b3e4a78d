/* On abort NCCL walks away from listeners and handshakes. They are collected here. */
#include "transport/connection.h"
#include "transport/dial.h"
#include "transport/listener.h"

static struct listener *next_listener(struct tenancy *tenancy, uint32_t *cursor)
{
	struct listener *listener;

	lane_lock(tenancy->lane);
	do
		listener = slots_next(&tenancy->lane->listeners, cursor);
	while (listener && listener->tenancy != tenancy);
	lane_unlock(tenancy->lane);
	return listener;
}

static struct connection *next_connection(struct tenancy *tenancy, uint32_t *cursor)
{
	struct connection *connection;

	lane_lock(tenancy->lane);
	do
		connection = slots_next(&tenancy->lane->connections, cursor);
	while (connection && connection->tenancy != tenancy);
	lane_unlock(tenancy->lane);
	return connection;
}

static void evict(struct tenancy *tenancy)
{
	struct connection *connection;
	struct listener *listener;

	/* Listeners first: each owns the connection that it was about to hand out. */
	for (uint32_t cursor = 0; (listener = next_listener(tenancy, &cursor));)
		listener_close(listener);
	for (uint32_t cursor = 0; (connection = next_connection(tenancy, &cursor));) {
		dial_end(connection);
		connection_close(connection);
	}
}

void communicator_end(const struct communicator *communicator, struct device *device)
{
	for (struct tenancy *tenancy; (tenancy = tenancy_end_next(communicator, device));) {
		evict(tenancy);
		tenancy_release(tenancy);
	}
}
