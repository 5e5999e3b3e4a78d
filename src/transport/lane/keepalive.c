#include "transport/lane/keepalive.h"

#include "transport/lane/control_tx.h"
#include "transport/lane/silence.h"

/* With short ticks that is 2,560 a second, so 16,000 peers all have their turn within 7 s. */
enum { KEEPALIVES_PER_RAIL_AND_TICK = 64 };

#define LONG_SILENCE (10 * SECOND)

bool keepalive_is_overdue(const struct lane *lane, const struct keepalive *keepalive)
{
	return lane->provider->is_efa_direct && keepalive->state == KEEPALIVE_POSTED &&
	       keepalive->left && lane->now - keepalive->left >= LONG_SILENCE;
}

void keepalive_send(struct lane *lane, struct route *control, struct keepalive_allowance *allowance)
{
	struct keepalive *keepalive = &path_of(control)->keepalive;

	if (keepalive->state == KEEPALIVE_POSTED)
		return;
	if (allowance->on_rail[control->rail] == KEEPALIVES_PER_RAIL_AND_TICK) {
		allowance->was_short = true;
		return;
	}
	if (keepalive->state != KEEPALIVE_WITHOUT_ROOM)
		keepalive->began = lane->now;
	keepalive->state = KEEPALIVE_WITHOUT_ROOM;
	keepalive->left = 0;
	if (!pool_available(&control->iface->tx_buffers))
		return;
	allowance->on_rail[control->rail]++;
	allowance->total++;
	keepalive->state = KEEPALIVE_POSTED;
	keepalive->is_write = lane->provider->orders_sends && control->peer->has_connected;
	keepalive_post(
		lane, control_tx_begin(control, 0, (struct wire_header){ .type = WIRE_KEEPALIVE }));
}

bool keepalive_post(struct lane *lane, struct operation *tx)
{
	struct keepalive *keepalive = &path_of(tx->route)->keepalive;
	bool has_left = control_tx_send(lane, tx, sizeof(struct wire_header));

	keepalive->left = has_left ? lane->now : 0;
	return has_left;
}

void keepalive_end(struct lane *lane, struct route *control, const struct fabric_error *error)
{
	struct keepalive *keepalive = &path_of(control)->keepalive;
	const struct rail *rail = control->iface->rail;

	keepalive->state = error ? KEEPALIVE_FAILED : KEEPALIVE_ANSWERED;
	control->peer->is_gone = error && fabric_error_proves_departure(lane->provider, *error);
	if (!error) {
		control->peer->latest_answered =
			MAX(control->peer->latest_answered, keepalive->began);
		silence_break(control);
	} else if (!control->peer->is_gone) {
		silence_note(lane, control, failure_of_fabric("a keepalive", rail, *error));
	}
	lane->policy->keepalive_ended(lane, control, error);
}

bool keepalive_is_wanted(const struct lane *lane, const struct peer *peer, uint64_t interval)
{
	return peer->wait.peer && lane->now - peer->wait.since >= interval;
}

/*
 * The path that matters is that of the connection which has waited longest. But keepalives that are
 * writes can go only to the first rail, since a greeting names no other place for them.
 */
struct route *keepalive_route(const struct lane *lane, struct peer *peer)
{
	return lane->provider->orders_sends ? peer->control : peer->wait.route;
}

const char *keepalive_diagnosis(const struct lane *lane, struct peer *peer)
{
	const struct keepalive *keepalive = &path_of(keepalive_route(lane, peer))->keepalive;

	if (peer->silence.duration)
		return "It does not answer keepalives.";
	if (keepalive->state == KEEPALIVE_NONE)
		return "That may be as it should be.";
	if (keepalive_is_out(keepalive) && lane->now - keepalive->began > LONG_SILENCE)
		return peer->paths
			       ? "Keepalives neither arrive nor fail. It may be stopped, or a NIC "
				 "may hang: see dmesg on both hosts."
		       : lane->provider->is_efa
			       ? "It has never answered. Check that the security group allows all "
				 "traffic from and to itself."
			       : "It has never answered. It may be stopped, or behind a firewall.";
	return "It is reachable, so it may only be slow, stopped, or waiting for another rank.";
}
