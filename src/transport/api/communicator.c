/*
 * On abort NCCL walks away from listeners and handshakes. They are collected here: at finalize, or
 * when the thread that made them exits. The latter is all the notice there is before interface v11.
 * And NCCL 2.28.3 finalizes a parent whose thread and connections its splits still share.
 */
#include "transport/api/close.h"
#include "transport/conn/listener.h"

/*
 * A finished connection may be in use on another thread, as the bootstrap's are, so sometimes only
 * half-made ones are closed.
 */
enum eviction { EVICT_HALF_MADE, EVICT_ALL };

/* Returns its id, or 0. */
static uint64_t next_listener(struct lane_ref *ref, enum eviction eviction, uint32_t *cursor)
{
	const struct listener *listener;
	uint64_t id = 0;

	lane_lock(ref->lane);
	while (!id && (listener = slots_next(&ref->lane->conn.listeners, cursor)))
		if (listener->communicator == &ref->communicator &&
		    (eviction == EVICT_ALL || !listener->is_spent || listener->failure))
			id = listener->id;
	lane_unlock(ref->lane);
	return id;
}

static struct connection *next_connection(struct lane_ref *ref, enum eviction eviction,
					  uint32_t *cursor)
{
	struct connection *connection;

	lane_lock(ref->lane);
	do
		connection = slots_next(&ref->lane->conn.connections, cursor);
	while (connection && (connection->communicator != &ref->communicator ||
			      (eviction != EVICT_ALL && !connection->connect.attempt)));
	lane_unlock(ref->lane);
	return connection;
}

static void evict(struct lane_ref *ref, enum eviction eviction)
{
	struct connection *connection;
	uint64_t listener;

	/* Listeners first: each owns the connection that it was about to hand out. */
	for (uint32_t cursor = 0; (listener = next_listener(ref, eviction, &cursor));)
		listener_close(listener);
	for (uint32_t cursor = 0; (connection = next_connection(ref, eviction, &cursor));) {
		attempt_end(connection);
		connection_close(connection);
	}
}

void communicator_end(const struct communicator *communicator, struct device *device)
{
	struct lane_ref *ref;
	bool is_unused;

	while ((ref = lane_ref_end_next(communicator, device, &is_unused))) {
		if (is_unused)
			evict(ref, EVICT_ALL);
		lane_ref_release(ref);
	}
}

void communicators_lose_thread(uint64_t thread, struct device *device)
{
	struct lane_ref *ref;
	bool has_ended;

	while ((ref = lane_ref_orphan_next(thread, device, &has_ended))) {
		if (has_ended || !ref->communicator.ends_explicitly)
			evict(ref, has_ended ? EVICT_ALL : EVICT_HALF_MADE);
		lane_ref_release(ref);
	}
}
