#include "transport/api/revoke.h"

#include "base/log.h"
#include "transport/api/progress_thread.h"
#include "transport/api/wait.h"
#include "transport/conn/errors.h"
#include "transport/conn/handshake_tx.h"
#include "transport/conn/lifecycle.h"
#include "transport/conn/listener.h"
#include "transport/failover/replay.h"
#include "transport/lane/control_tx.h"
#include "transport/lane/keepalive.h"
#include "transport/p2p/advert_ring.h"
#include "transport/p2p/tagged.h"
#include "transport/progress/progress.h"
#include "transport/rma/group.h"

#define COMPLETION_TIMEOUT (20 * MILLISECOND)
/* Longer, since on a shared lane the alternative is to fail other communicators. */
#define SHARED_ABORT_TIMEOUT (2 * SECOND)
#define SHARED_ABORT_BACKOFF (30 * SECOND)
/*
 * Longer than a peer's progress thread sleeps, since on tcp a message arrives only when that polls.
 */
#define LINGER (300 * MILLISECOND)
#define LINGER_WITH_FAILOVER (700 * MILLISECOND) /* to try each of eight paths in turn */
/* Where the alternative is to leak the endpoints. An answer may only be late, on a busy host. */
#define LINGER_BEFORE_LEAK (3 * SECOND)
#define LEAK_BACKOFF (30 * SECOND)

/* The lanes of one teardown share one long wait, since the same peer is likely to hold up each. */
static _Atomic uint64_t impatient_until;

/* libfabric may keep a write to an endpoint that is gone, but a close does not wait for that. */
static bool holds_up_close(const struct operation *operation)
{
	const struct route *route = operation->route;

	return operation_is_transfer(operation) && route->endpoint == &route->iface->bulk &&
	       !(route->peer && route->peer->is_gone);
}

/* Writes and control messages need only the NIC, so any that stay out for long will never end. */
static bool close_would_hang(const struct lane *lane)
{
	if (!lane->provider->close_waits_for_sends)
		return false;
	for (int i = 0; i < lane->iface_count; i++)
		if (lane->ifaces[i].tx_buffers.used)
			return true;
	for (uint32_t i = 0; i < lane_transfers(lane)->touched; i++)
		if (holds_up_close(pool_entry(lane_transfers(lane), i)))
			return true;
	return false;
}

/* Finds out whether the targets of unfinished writes are gone. */
static void send_keepalives_after_writes(struct lane *lane)
{
	struct keepalive_allowance allowance = { 0 };

	for (uint32_t i = 0; i < lane_transfers(lane)->touched; i++) {
		const struct operation *operation = pool_entry(lane_transfers(lane), i);

		if (holds_up_close(operation) && operation->route->peer)
			keepalive_send(lane, operation->route->peer->control, &allowance);
	}
}

/* Peers learn from CLOSE that they need not wait, and a last READY may be unsent too. */
static void linger(struct lane *lane)
{
	uint64_t now = clock_ns();
	uint64_t deadline = now + (lane->failover ? LINGER_WITH_FAILOVER : LINGER);
	uint64_t last_chance = now < impatient_until ? deadline : now + LINGER_BEFORE_LEAK;

	listeners_refuse_unmatched(lane);
	if (lane_has_unsent_control(lane))
		progress_thread_wake(); /* The peer may be in this process. */
	while (lane_has_unsent_control(lane) || close_would_hang(lane)) {
		if (lane->provider->close_waits_for_sends)
			send_keepalives_after_writes(lane);
		if (!wait_a_little(lane, close_would_hang(lane) ? last_chance : deadline))
			return;
	}
}

static void reclaim_operations(struct lane *lane)
{
	const struct failure failure = { .cause = CAUSE_REVOKED };

	list_init(&lane->retries);
	list_init(&lane->conn.unmatched_hellos);
	for (uint32_t i = 0; i < lane->operations.touched; i++) {
		struct operation *operation = pool_entry(&lane->operations, i);

		if (operation->kind == OPERATION_WRITE)
			transfer_end_write(lane, operation, false);
		if (operation->kind == OPERATION_STRIPE)
			replay_drop_write(lane, operation, false); /* It was abandoned. */
		else if (operation->kind != OPERATION_FREE)
			transfer_fail(lane, operation, failure);
	}
	for (int rail = 0; rail < lane->iface_count; rail++) {
		struct pool *tx_buffers = &lane->ifaces[rail].tx_buffers;

		for (uint32_t i = 0; i < tx_buffers->touched; i++) {
			struct operation *tx = pool_entry(tx_buffers, i);

			if (tx->kind != OPERATION_FREE)
				control_tx_drop(lane, tx);
		}
	}
	/*
	 * Nothing stalls on a closed lane, so this frees the connections that only had a CLOSE to
	 * send.
	 */
	while (!list_is_empty(&lane->conn.stalled))
		connection_resume(
			owner_of(list_pop(&lane->conn.stalled), struct connection, in_stalled));
}

/* Closing can block for long on a sick NIC, so that part runs without the lock. */
static void close_endpoints(struct lane *lane)
{
	lane->closed = true;
	lane->is_abandoned = close_would_hang(lane);
	lane_unlock(lane);
	if (lane->is_abandoned) {
		impatient_until = clock_ns() + LEAK_BACKOFF;
		log_warn("sends on %s go unanswered, and this release of libfabric would wait for "
			 "them for ever, so its endpoints and their buffers are left open. Fix: "
			 "use libfabric 2.6 or newer.",
			 lane->device->name);
	}
	for (int i = 0; i < lane->iface_count && !lane->is_abandoned; i++)
		iface_close_endpoints(&lane->ifaces[i]);
	lane_lock(lane);
	reclaim_operations(lane);
}

void revoke_lane(struct lane *lane)
{
	pthread_mutex_lock(&lane->api.revoke.closing);
	lane_lock(lane);
	if (!lane->closed) {
		lane_fail(lane, (struct failure){ .cause = CAUSE_REVOKED });
		linger(lane);
		close_endpoints(lane);
	}
	lane_unlock(lane);
	pthread_mutex_unlock(&lane->api.revoke.closing);
}

/* Whether the provider or the peer could still reach the mr's memory. */
static bool is_reachable(const struct mr *mr)
{
	struct request_cursor cursor = requests_first(mr->connection);

	for (const struct request *request; (request = requests_next(&cursor));)
		if (request->mr == mr &&
		    (request->operations || advert_ring_invites_write(request)))
			return true;
	return false;
}

static bool is_worth_waiting_for(const struct mr *mr)
{
	return mr->connection->is_ending ? is_reachable(mr) : mr_has_requests(mr);
}

static void wait_for_requests(struct lane *lane, const struct mr *mr)
{
	uint64_t deadline = clock_ns() + COMPLETION_TIMEOUT;

	lane_poll(lane);
	while (!lane->api.revoke.has_timed_out && is_worth_waiting_for(mr))
		if (!wait_a_little(lane, deadline))
			lane->api.revoke.has_timed_out = true;
}

void revoke_keys(struct lane *lane, struct region *region)
{
	region_mark_exposed(region);
	if (!lane->api.revoke.is_exposed)
		stale_keys_hold(&lane->device->regions.stale_keys);
	lane->api.revoke.is_exposed = true;
}

/* The connections of one abort come one after another, and share one wait. */
static uint64_t shared_abort_deadline(struct lane *lane)
{
	uint64_t now = clock_ns();

	if (now > lane->api.revoke.shared_deadline + SHARED_ABORT_BACKOFF)
		lane->api.revoke.shared_deadline = now + SHARED_ABORT_TIMEOUT;
	return MAX(lane->api.revoke.shared_deadline, now + COMPLETION_TIMEOUT);
}

/*
 * No provider can take a tagged send back. But efa leaves its source to the NIC, which reads only
 * the pages that the region pins. And once the receiver has the CLOSE, it accepts nothing more.
 */
static bool may_leave_sends(const struct mr *mr)
{
	const struct connection *connection = mr->connection;
	const struct lane *lane = connection->lane;

	return connection->is_sender && !lane->writes && lane->provider->is_efa &&
	       !connection->handshake.pending && !connection->control->operations &&
	       !connection->peer->is_stuck;
}

/* Tries to do without closing endpoints that other communicators are using. */
static bool revoke_on_shared_lane(struct lane *lane, struct mr *mr)
{
	if (lane->api.sharing.ref_count == 1 || lane->closed)
		return false;
	if (lane->provider->is_efa_direct) {
		revoke_keys(lane, mr->region);
		return true;
	}

	uint64_t deadline = shared_abort_deadline(lane);

	if (!lane->writes)
		tagged_cancel_receives(mr->connection);
	while (is_reachable(mr) && !may_leave_sends(mr))
		if (!wait_a_little(lane, deadline))
			return !is_reachable(mr);
	if (is_reachable(mr))
		tagged_write_off_sends(mr);
	return true;
}

bool revoke_mr(struct mr *mr)
{
	struct connection *connection = mr->connection;
	struct lane *lane = connection->lane;

	wait_for_requests(lane, mr);
	if (!mr_has_requests(mr))
		return true;
	/* Without the sender's word that it writes no more, a shared lane would have to close. */
	if (!connection->is_sender && !connection->is_ending && lane->writes &&
	    lane->api.sharing.ref_count > 1 && !lane->provider->is_efa_direct)
		handshake_ask_for_answer(connection);
	connection_fail(connection, (struct failure){ .cause = CAUSE_DEREGISTERED });
	lane_poll(lane); /* Sends the CLOSE. */
	if (is_reachable(mr)) {
		if (revoke_on_shared_lane(lane, mr))
			return lane->provider->is_efa_direct || !is_reachable(mr);
		lane->is_draining = true;
		lane_unlock(lane);
		revoke_lane(lane);
		lane_lock(lane);
	}
	if (!lane->is_abandoned)
		return true;
	/* Its endpoints still take writes, and any lane's poll retries the sends queued on them. */
	if (!connection->is_sender)
		revoke_keys(lane, mr->region);
	return !connection->is_sender;
}
