#include "transport/failover/divert.h"

#include <string.h>

#include "transport/failover/paths.h"
#include "transport/failover/replay.h"
#include "transport/lane/control_tx.h"
#include "transport/lane/silence.h"

enum { QUIET_PATH = 4 }; /* a quiet path has fewer control messages out */

/*
 * The ticks after which a control message that is still out casts doubt on its path (half a
 * second), and after which it is diverted on a lane that is about to close.
 */
enum { SUSPECT_AGE = 20, HASTY_AGE = 2 };

/* An eager message can take only a rail on which its payload is registered. */
static bool can_take(const struct route *route, const struct operation *tx)
{
	const struct mr *mr = tx->request ? tx->request->mr : NULL;

	return !mr || region_is_on_rail(mr->region, route->rail);
}

static void send_copy(struct lane *lane, struct operation *tx, struct route *route)
{
	struct operation *copy = control_tx_begin(route, tx->token, *header_of(tx));

	memcpy(copy->body, tx->body, tx->length);
	if (tx->request)
		replay_move_eager(tx, copy);
	tx->is_diverted = true;
	control_tx_send(lane, copy, tx->length);
}

static void give_up(const struct lane *lane, struct operation *tx)
{
	struct peer *peer = tx->route->peer;

	tx->is_diverted = true;
	if (header_of(tx)->type == WIRE_CLOSE && silence_is_too_long(lane, peer->silence.duration))
		silence_note_lost_close(lane, peer);
}

/* Sends a copy over another path, if one has room. */
static void divert(struct lane *lane, struct operation *tx)
{
	struct peer *peer = tx->route->peer;
	struct route *route = paths_next_control(peer);
	enum need need = control_tx_need(lane, tx);

	if (need == NEED_NONE || (!route && need != NEED_FULL))
		give_up(lane, tx);
	else if (!route)
		paths_suspect(lane, peer);
	else if (control_tx_has_room(route) && can_take(route, tx))
		send_copy(lane, tx, route);
}

/* A paused peer has no receive on any path, and must not come to hold every iface's tx buffers. */
static struct route *find_quiet_path(const struct route *own)
{
	for (unsigned int i = 0; i < own->peer->known_paths; i++) {
		struct route *route = paths_next_control(own->peer);

		if (route && route != own && route->operations < QUIET_PATH &&
		    pool_available(&route->iface->tx_buffers) > control_tx_reserve(route))
			return route;
	}
	return NULL;
}

bool divert_after_error(struct lane *lane, struct operation *tx, struct failure failure,
			bool was_posted)
{
	path_fail(lane, tx->route, failure);
	return true;
}

/* The peer may be going on without the NIC that has no receive for it. */
void divert_after_bounce(struct lane *lane, struct operation *tx)
{
	bool may_move = control_tx_is_undelivered(tx) && control_tx_need(lane, tx) != NEED_NONE;
	struct route *other = may_move ? find_quiet_path(tx->route) : NULL;

	if (other && can_take(other, tx))
		send_copy(lane, tx, other);
}

bool divert_if_path_is_down(struct lane *lane, struct operation *tx)
{
	bool must_move = control_tx_is_undelivered(tx) && path_of(tx->route)->is_down;

	if (must_move)
		divert(lane, tx);
	return must_move;
}

/* A CLOSE cannot wait until a jammed path is found to be down, since its lane may close first. */
static void unjam_closes(struct lane *lane)
{
	list_for_each(node, &lane->conn.stalled) {
		struct connection *connection = owner_of(node, struct connection, in_stalled);
		struct route *other =
			connection->has_failed && !control_tx_has_room(connection->control)
				? paths_next_control(connection->peer)
				: NULL;

		if (other)
			connection->control = other;
	}
}

/* A receiver may wait for nothing and yet have a confirmation stuck, which only it can notice. */
void divert_review(struct lane *lane)
{
	unjam_closes(lane);
	for (struct iface *iface = lane->ifaces; iface != lane->ifaces_end; iface++) {
		for (uint32_t i = 0; iface->tx_buffers.used && i < iface->tx_buffers.touched; i++) {
			struct operation *tx = pool_entry(&iface->tx_buffers, i);

			if (!control_tx_is_undelivered(tx))
				continue;
			if (path_of(tx->route)->is_down ||
			    (lane->failure.cause && tx->age >= HASTY_AGE))
				divert(lane, tx);
			if (tx->age < SUSPECT_AGE && !iface->failure.cause)
				tx->age++;
			else
				paths_suspect(lane, tx->route->peer);
		}
	}
}
