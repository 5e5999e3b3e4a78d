#include "transport/probes.h"

#include "transport/packet.h"
#include "transport/paths.h"
#include "transport/silence.h"

/* With short rounds that is 2,560 a second, so 16,000 peers all have their turn within 7 s. */
enum { PROBES_PER_RAIL_AND_ROUND = 64 };

#define LONG_SILENCE (10 * SECOND)
#define SUSPECT_INTERVAL SECOND /* on a path whose latest message timed out */

bool probe_is_overdue(const struct lane *lane, const struct probe *probe)
{
	return lane->provider->is_bare && probe->state == PROBE_POSTED && probe->left &&
	       lane->now - probe->left >= LONG_SILENCE;
}

void probe_send(struct lane *lane, struct route *control, struct probe_allowance *allowance)
{
	struct probe *probe = &path_of(control)->probe;

	if (probe->state == PROBE_POSTED)
		return;
	if (allowance->on_rail[control->rail] == PROBES_PER_RAIL_AND_ROUND) {
		allowance->was_short = true;
		return;
	}
	if (probe->state != PROBE_WITHOUT_ROOM)
		probe->began = lane->now;
	probe->state = PROBE_WITHOUT_ROOM;
	probe->left = 0;
	if (!pool_available(&control->port->packets))
		return;
	allowance->on_rail[control->rail]++;
	allowance->total++;
	probe->state = PROBE_POSTED;
	probe->is_write = lane->provider->orders_sends && control->peer->has_connected;
	probe_post(lane, packet_begin(control, 0, (struct wire_header){ .type = WIRE_PROBE }));
}

bool probe_post(struct lane *lane, struct operation *packet)
{
	struct probe *probe = &path_of(packet->route)->probe;
	bool has_left = packet_send(lane, packet, sizeof(struct wire_header));

	probe->left = has_left ? lane->now : 0;
	return has_left;
}

void probe_end(struct lane *lane, struct route *control, const struct fabric_error *error)
{
	struct probe *probe = &path_of(control)->probe;
	const struct rail *rail = control->port->rail;

	probe->state = error ? PROBE_FAILED : PROBE_ANSWERED;
	if (!error) {
		control->peer->latest_answered = MAX(control->peer->latest_answered, probe->began);
		silence_break(control);
	} else if (!fabric_error_proves_departure(lane->provider, *error)) {
		silence_note(lane, control, failure_of_fabric("a probe", rail, *error));
	} else if (!lane->fails_over) {
		peer_lose(control->peer, failure_of_fabric("a probe", rail, *error));
	}
	if (lane->fails_over)
		path_take_probe(lane, control, error);
}

bool probes_are_wanted(const struct lane *lane, const struct peer *peer, uint64_t interval)
{
	return peer->wait.peer && lane->now - peer->wait.since >= interval;
}

/*
 * The path of the connection that has waited longest is the one to matter. But a greeting names
 * only the first rail's place for written probes.
 */
static struct route *route_to_probe(const struct lane *lane, struct peer *peer)
{
	return lane->provider->orders_sends ? peer->control : peer->wait.route;
}

static void send_if_due(struct lane *lane, struct route *control, uint64_t interval,
			struct probe_allowance *allowance)
{
	struct path *path = path_of(control);
	struct probe *probe = &path->probe;

	/* Perhaps only its completion was lost. Just a new probe can show that the peer is there.
	 */
	if (probe_is_overdue(lane, probe) && packet_has_room(control)) {
		path->unanswered_at = lane->now;
		probe->state = PROBE_FAILED;
	}
	if (probe->state == PROBE_WITHOUT_ROOM || lane->now - probe->began >= interval)
		probe_send(lane, control, allowance);
}

void probes_review(struct lane *lane, struct peer *peer, struct probe_allowance *allowance)
{
	uint64_t interval = lane->device->settings->probe_interval * SECOND;

	if (interval && probes_are_wanted(lane, peer, interval))
		send_if_due(lane, route_to_probe(lane, peer), interval, allowance);
	for (unsigned int i = 0; i < peer->known_paths; i++)
		if (peer->path[i].unanswered_at && peer_has_live_connections(peer))
			send_if_due(lane, &peer->control[i], SUSPECT_INTERVAL, allowance);
}

const char *probes_verdict(const struct lane *lane, struct peer *peer)
{
	const struct probe *probe = &path_of(route_to_probe(lane, peer))->probe;

	if (peer->silence.duration)
		return "It does not answer probes.";
	if (probe->state == PROBE_NONE)
		return "That may be as it should be.";
	if (probe_is_out(probe) && lane->now - probe->began > LONG_SILENCE)
		return peer->paths ? "Probes neither arrive nor fail. It may be stopped, or a NIC "
				     "may hang: see dmesg on both hosts."
		       : lane->provider->is_efa
			       ? "It has never answered. Check that the security group allows all "
				 "traffic from and to itself."
			       : "It has never answered. It may be stopped, or behind a firewall.";
	return "It is reachable, so it may only be slow, stopped, or waiting for another rank.";
}
