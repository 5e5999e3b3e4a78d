/*
 * On abort NCCL walks away from listeners and handshakes. They are collected here: at finalize, or
 * when the thread that made them exits. The latter is all the notice there is before interface v11.
 * And NCCL 2.28.3 finalizes a parent whose thread and connections its splits still share.
 */
#include "transport/connection.h"
#include "transport/dial.h"
#include "transport/listener.h"

/* What NCCL has been given whole may serve another thread, as its bootstrap's connections do. */
enum eviction { EVICT_HALF_MADE, EVICT_ALL };

/* Returns its id, or 0. */
static uint64_t next_listener(struct tenancy *tenancy, enum eviction eviction, uint32_t *cursor)
{
	const struct listener *listener;
	uint64_t id = 0;

	lane_lock(tenancy->lane);
	while (!id && (listener = slots_next(&tenancy->lane->listeners, cursor)))
		if (listener->tenancy == tenancy &&
		    (eviction == EVICT_ALL || !listener->has_yielded || listener->failure))
			id = listener->id;
	lane_unlock(tenancy->lane);
	return id;
}

static struct connection *next_connection(struct tenancy *tenancy, enum eviction eviction,
					  uint32_t *cursor)
{
	struct connection *connection;

	lane_lock(tenancy->lane);
	do
		connection = slots_next(&tenancy->lane->connections, cursor);
	while (connection &&
	       (connection->tenancy != tenancy || (eviction != EVICT_ALL && !connection->dial)));
	lane_unlock(tenancy->lane);
	return connection;
}

static void evict(struct tenancy *tenancy, enum eviction eviction)
{
	struct connection *connection;
	uint64_t listener;

	/* Listeners first: each owns the connection that it was about to hand out. */
	for (uint32_t cursor = 0; (listener = next_listener(tenancy, eviction, &cursor));)
		listener_close(listener);
	for (uint32_t cursor = 0; (connection = next_connection(tenancy, eviction, &cursor));) {
		dial_end(connection);
		connection_close(connection);
	}
}

void communicator_end(const struct communicator *communicator, struct device *device)
{
	struct tenancy *tenancy;
	bool is_deserted;

	while ((tenancy = tenancy_end_next(communicator, device, &is_deserted))) {
		if (is_deserted)
			evict(tenancy, EVICT_ALL);
		tenancy_release(tenancy);
	}
}

void communicators_lose_thread(uint64_t thread, struct device *device)
{
	struct tenancy *tenancy;
	bool has_ended;

	while ((tenancy = tenancy_orphan_next(thread, device, &has_ended))) {
		if (has_ended || !tenancy->communicator.ends_explicitly)
			evict(tenancy, has_ended ? EVICT_ALL : EVICT_HALF_MADE);
		tenancy_release(tenancy);
	}
}
