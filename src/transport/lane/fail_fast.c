/* The default path policy. Every path is needed, so a failure on one fails what was using it. */
#include "transport/lane/control_tx.h"
#include "transport/lane/keepalive.h"
#include "transport/lane/silence.h"

#define RETRY_INTERVAL SECOND /* of keepalives on a path whose latest message timed out */

static void iface_failed(struct lane *lane, struct iface *iface, struct failure failure)
{
	lane_fail(lane, failure);
}

static int route_unusable(struct route *route, int error)
{
	return error;
}

static void keepalive_ended(struct lane *lane, struct route *control,
			    const struct fabric_error *error)
{
	if (control->peer->is_gone)
		lane->events->peer_lost(
			control->peer,
			failure_of_fabric("a keepalive", control->iface->rail, *error));
}

static void send_if_due(struct lane *lane, struct route *control, uint64_t interval,
			struct keepalive_allowance *allowance)
{
	struct path *path = path_of(control);
	struct keepalive *keepalive = &path->keepalive;

	/* Perhaps only its completion was lost, so try a new keepalive. */
	if (keepalive_is_overdue(lane, keepalive) && control_tx_has_room(control)) {
		path->unanswered_at = lane->now;
		keepalive->state = KEEPALIVE_FAILED;
	}
	if (keepalive->state == KEEPALIVE_WITHOUT_ROOM || lane->now - keepalive->began >= interval)
		keepalive_send(lane, control, allowance);
}

static bool review_peer(struct lane *lane, struct peer *peer, struct keepalive_allowance *allowance)
{
	uint64_t interval = lane->device->settings->keepalive_interval * SECOND;
	const struct route *silent = NULL;

	if (interval && keepalive_is_wanted(lane, peer, interval))
		send_if_due(lane, keepalive_route(lane, peer), interval, allowance);
	for (unsigned int i = 0; i < peer->known_paths; i++) {
		if (peer->path[i].unanswered_at && lane->events->peer_is_needed(peer))
			send_if_due(lane, &peer->control[i], RETRY_INTERVAL, allowance);
		if (path_is_silent(lane, &peer->path[i]))
			silent = &peer->control[i];
	}
	return silence_review(lane, peer, silent, CAUSE_SILENCE);
}

/*
 * A message that has timed out may have arrived, so only one that is safe to repeat goes again. A
 * HELLO to a stranger does not, since the likely cause, a security group, will not pass.
 */
static bool control_should_retry(struct lane *lane, struct operation *tx, struct failure failure,
				 bool was_posted)
{
	struct route *route = tx->route;
	uint8_t type = header_of(tx)->type;

	if (!was_posted || !route->peer->paths ||
	    !fabric_error_is_timeout(lane->provider, failure.error))
		return false;
	if (lane->provider->orders_sends || type == WIRE_FILLED ||
	    control_tx_need(lane, tx) != NEED_FULL) {
		if (type == WIRE_CLOSE)
			silence_note_lost_close(lane, route->peer);
		return false;
	}
	lane->events->control_repeated(lane, tx);
	silence_note(lane, route, failure);
	return true;
}

static void control_bounced(struct lane *lane, struct operation *tx)
{
}

static bool control_must_wait(struct lane *lane, struct operation *tx)
{
	return false;
}

const struct path_policy fail_fast_policy = {
	.handshake_paths = 1,
	.timer_period = 250 * MILLISECOND,
	.iface_failed = iface_failed,
	.route_unusable = route_unusable,
	.keepalive_ended = keepalive_ended,
	.review_peer = review_peer,
	.control_should_retry = control_should_retry,
	.control_bounced = control_bounced,
	.control_must_wait = control_must_wait,
};
