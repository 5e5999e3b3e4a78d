#include "transport/probes.h"

#include "transport/packet.h"
#include "transport/paths.h"

/* With short rounds that is 2,560 a second, so 16,000 peers all have their turn within 7 s. */
enum { PROBES_PER_RAIL_AND_ROUND = 64 };

#define LONG_SILENCE (10 * SECOND)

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

	probe->state = error ? PROBE_FAILED : PROBE_ANSWERED;
	if (!error)
		control->peer->latest_answered = MAX(control->peer->latest_answered, probe->began);
	if (lane->fails_over)
		path_take_probe(lane, control, error);
	else if (error)
		peer_lose(control->peer, failure_of_fabric("a probe", control->port->rail, *error));
}

bool probes_are_wanted(const struct lane *lane, const struct peer *peer, uint64_t interval)
{
	return peer->wait.peer && lane->now - peer->wait.since >= interval;
}

/* It takes the path of the connection that has waited longest, as that is the one to matter. */
void probes_review(struct lane *lane, struct peer *peer, struct probe_allowance *allowance)
{
	uint64_t interval = lane->device->settings->probe_interval * SECOND;

	if (!interval || !probes_are_wanted(lane, peer, interval))
		return;

	const struct probe *probe = &path_of(peer->wait.route)->probe;

	if (probe->state == PROBE_WITHOUT_ROOM || lane->now - probe->began >= interval)
		probe_send(lane, peer->wait.route, allowance);
}

const char *probes_verdict(const struct lane *lane, const struct peer *peer)
{
	const struct probe *probe = &path_of(peer->wait.route)->probe;

	if (probe->state == PROBE_NONE)
		return "That may be as it should be.";
	if (probe_is_out(probe) && lane->now - probe->began > LONG_SILENCE)
		return peer->paths ? "Probes neither arrive nor fail. A NIC or the path may hang: "
				     "see dmesg on both hosts."
		       : lane->provider->is_efa
			       ? "It has never answered. Check that the security group allows all "
				 "traffic from and to itself."
			       : "It has never answered. It may be stopped, or behind a firewall.";
	return "It is reachable, so it may only be slow, stopped, or waiting for another rank.";
}
