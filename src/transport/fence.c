#include "transport/fence.h"

#include "base/log.h"
#include "transport/advertise.h"
#include "transport/flight.h"
#include "transport/keeper.h"
#include "transport/listener.h"
#include "transport/packet.h"
#include "transport/progress.h"
#include "transport/tagged.h"
#include "transport/transfer.h"

#define GRACE (20 * MILLISECOND)
#define SHARED_GRACE (2 * SECOND) /* where the alternative is to fail other communicators */
#define SHARED_GRACE_REST (30 * SECOND)
/* Longer than a peer's keeper sleeps, since on tcp a message arrives only when that polls. */
#define LINGER (300 * MILLISECOND)
#define LINGER_WITH_FAILOVER (700 * MILLISECOND) /* to try each of eight paths in turn */

/* Polls once, and lets others have the lock. Returns false once the time is up. */
static bool wait_a_little(struct lane *lane, uint64_t deadline)
{
	const struct timespec pause = { .tv_nsec = 20000 };
	bool progressed = lane_poll(lane);

	lane_unlock(lane);
	if (!progressed)
		nanosleep(&pause, NULL);
	lane_lock(lane);
	return !lane->closed && clock_ns() < deadline;
}

/* Peers learn from CLOSE that they need not wait, and a last READY may be unsent too. */
static void linger(struct lane *lane)
{
	uint64_t deadline = clock_ns() + (lane->fails_over ? LINGER_WITH_FAILOVER : LINGER);

	listener_refuse_strays(lane);
	if (lane_has_last_words(lane))
		keeper_wake(); /* The peer may be in this process. */
	while (lane_has_last_words(lane) && wait_a_little(lane, deadline))
		;
}

/* Writes and control messages end on the NIC's word alone, so these will never end. */
static bool close_would_hang(const struct lane *lane)
{
	if (!lane->provider->close_waits_for_sends)
		return false;
	for (int i = 0; i < lane->port_count; i++)
		if (lane->ports[i].packets.used || lane->ports[i].bulk.sends)
			return true;
	return false;
}

static void reclaim_operations(struct lane *lane)
{
	const struct failure failure = { .cause = CAUSE_FENCED };

	list_init(&lane->retries);
	list_init(&lane->strays);
	for (uint32_t i = 0; i < lane->operations.touched; i++) {
		struct operation *operation = pool_entry(&lane->operations, i);

		if (operation->kind == OPERATION_STRIPE)
			flight_end_write(lane, operation, NULL); /* It was abandoned. */
		else if (operation->kind != OPERATION_FREE)
			transfer_fail(lane, operation, failure);
	}
	for (int rail = 0; rail < lane->port_count; rail++) {
		struct pool *packets = &lane->ports[rail].packets;

		for (uint32_t i = 0; i < packets->touched; i++) {
			struct operation *packet = pool_entry(packets, i);

			if (packet->kind != OPERATION_FREE)
				packet_drop(lane, packet);
		}
	}
	/* Nothing stalls on a closed lane, so this frees the connections that only owed a CLOSE. */
	while (!list_is_empty(&lane->stalled))
		connection_resume(
			owner_of(list_pop(&lane->stalled), struct connection, in_stalled));
}

/* Closing can block for long on a sick NIC, so that part runs without the lock. */
static void close_endpoints(struct lane *lane)
{
	lane->closed = true;
	lane->is_abandoned = close_would_hang(lane);
	lane_unlock(lane);
	if (lane->is_abandoned)
		log_warn("sends on %s go unanswered, and this release of libfabric would wait for "
			 "them for ever, so its endpoints and their buffers are left open. Fix: "
			 "use libfabric 2.6 or newer.",
			 lane->device->name);
	for (int i = 0; i < lane->port_count && !lane->is_abandoned; i++)
		port_close_endpoints(&lane->ports[i]);
	lane_lock(lane);
	reclaim_operations(lane);
}

void fence_lane(struct lane *lane)
{
	pthread_mutex_lock(&lane->closing);
	lane_lock(lane);
	if (!lane->closed) {
		lane_fail(lane, (struct failure){ .cause = CAUSE_FENCED });
		linger(lane);
		close_endpoints(lane);
	}
	lane_unlock(lane);
	pthread_mutex_unlock(&lane->closing);
}

/* Whether the provider or the peer could still reach the handle's memory. */
static bool is_reachable(const struct handle *handle)
{
	struct request_cursor cursor = requests_first(handle->connection);

	for (const struct request *request; (request = requests_next(&cursor));)
		if (request->handle == handle &&
		    (request->operations || advertise_invites_write(request)))
			return true;
	return false;
}

static bool is_worth_waiting_for(const struct handle *handle)
{
	return handle->connection->is_troubled ? is_reachable(handle) : handle_has_requests(handle);
}

static void give_grace(struct lane *lane, const struct handle *handle)
{
	uint64_t deadline = clock_ns() + GRACE;

	lane_poll(lane);
	while (!lane->grace_is_spent && is_worth_waiting_for(handle))
		if (!wait_a_little(lane, deadline))
			lane->grace_is_spent = true;
}

static void guard_keys(struct lane *lane, struct region *region)
{
	region_mark_exposed(region);
	if (!lane->is_exposed)
		stale_keys_hold(&lane->device->regions.stale_keys);
	lane->is_exposed = true;
}

/* The connections of one abort come one after another, and share one wait. */
static uint64_t end_of_shared_grace(struct lane *lane)
{
	uint64_t now = clock_ns();

	if (now > lane->shared_grace_end + SHARED_GRACE_REST)
		lane->shared_grace_end = now + SHARED_GRACE;
	return MAX(lane->shared_grace_end, now + GRACE);
}

/*
 * No provider can take a tagged send back. But efa leaves its source to the NIC, which reads only
 * the pages that the region pins. And once the receiver has the CLOSE, it accepts nothing more.
 */
static bool may_leave_sends(const struct handle *handle)
{
	const struct connection *connection = handle->connection;
	const struct lane *lane = connection->lane;

	return connection->is_sender && !lane->writes && lane->provider->is_efa &&
	       !connection->owed && !connection->control->operations && !connection->peer->is_stuck;
}

/* Tries to do without closing endpoints that other communicators are using. */
static bool fence_gently(struct lane *lane, struct handle *handle)
{
	if (lane->tenants == 1 || lane->closed)
		return false;
	if (lane->provider->is_bare) {
		guard_keys(lane, handle->region);
		return true;
	}

	uint64_t deadline = end_of_shared_grace(lane);

	if (!lane->writes)
		tagged_cancel_receives(handle->connection);
	while (is_reachable(handle) && !may_leave_sends(handle))
		if (!wait_a_little(lane, deadline))
			return !is_reachable(handle);
	if (is_reachable(handle))
		tagged_write_off_sends(handle);
	return true;
}

bool fence_handle(struct handle *handle)
{
	struct connection *connection = handle->connection;
	struct lane *lane = connection->lane;

	give_grace(lane, handle);
	if (!handle_has_requests(handle))
		return true;
	connection_fail(connection, (struct failure){ .cause = CAUSE_DEREGISTERED });
	lane_poll(lane); /* Sends the CLOSE. */
	if (is_reachable(handle)) {
		if (fence_gently(lane, handle))
			return lane->provider->is_bare || !is_reachable(handle);
		lane->retired = true;
		lane_unlock(lane);
		fence_lane(lane);
		lane_lock(lane);
	}
	if (!lane->is_abandoned)
		return true;
	/* Its endpoints still take writes, and any lane's poll retries the sends queued on them. */
	if (!connection->is_sender)
		guard_keys(lane, handle->region);
	return !connection->is_sender;
}
