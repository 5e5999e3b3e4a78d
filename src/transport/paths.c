#include "transport/paths.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "transport/packet.h"
#include "transport/watch.h"

#define PROBE_INTERVAL (500 * MILLISECOND)
#define STALL (2 * SECOND)
#define LONGEST_JAM (30 * SECOND) /* of a send queue; a NIC that works times out sooner */
#define SHORTEST_REST (250 * MILLISECOND)
#define LONGEST_REST (32 * SECOND)
#define PROBATION (60 * SECOND) /* a path that fails again so soon is flapping */

/* Of a packet, in rounds: half a second; and on a lane that is about to close. */
enum { SUSPECT_AGE = 20, HASTY_AGE = 2 };

struct route *paths_next_control(struct peer *peer)
{
	for (unsigned int i = 0; i < peer->known_paths; i++) {
		unsigned int path = peer->next_control++ % peer->known_paths;

		if (!peer->path[path].is_down)
			return &peer->control[path];
	}
	return NULL;
}

void paths_steer(struct connection *connection)
{
	struct route *other =
		path_of(connection->control)->is_down ? paths_next_control(connection->peer) : NULL;

	if (other)
		connection->control = other;
}

static void steer_all(struct peer *peer)
{
	list_for_each(node, &peer->connections)
		paths_steer(owner_of(node, struct connection, in_peer));
}

static unsigned int count_up(const struct peer *peer)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < peer->known_paths; i++)
		count += !peer->path[i].is_down;
	return count;
}

void paths_suspect(struct lane *lane, struct peer *peer)
{
	peer->suspected = lane->now;
	watch_hurry(lane, peer);
}

static void rest(struct path *path, uint64_t now)
{
	path->rest = path->rest ? MIN(2 * path->rest, LONGEST_REST) : SHORTEST_REST;
	path->next_probe = now + path->rest;
}

void path_fail(struct lane *lane, const struct route *route, struct failure failure)
{
	struct peer *peer = route->peer;
	struct path *path = path_of(route);

	if (path->is_down)
		return;
	if (lane->now - path->changed > PROBATION)
		path->rest = 0;
	rest(path, lane->now);
	path->is_down = true;
	path->is_announced = false;
	path->changed = peer->alarm = lane->now;
	path->failure = failure;
	watch_hurry(lane, peer);
	steer_all(peer);
}

static void rejoin(struct lane *lane, struct route *control)
{
	struct peer *peer = control->peer;
	struct path *path = path_of(control);
	uint64_t absence = (lane->now - path->changed) / MILLISECOND;

	if (!count_up(peer))
		peer->recovered = lane->now;
	path->is_down = false;
	path->changed = lane->now;
	steer_all(peer);
	if (!path->is_announced)
		return;
	control->port->counts.rejoins++;
	log_note("the path from %s to %s of %s works again after %" PRIu64
		 " ms. %u of %u paths are up.",
		 control->port->rail->name, peer->nics[control->remote_rail], peer->name, absence,
		 count_up(peer), peer->known_paths);
}

void path_take_probe(struct lane *lane, struct route *control, const struct fabric_error *error)
{
	struct path *path = path_of(control);

	if (!error || !fabric_error_proves_departure(lane->provider, *error))
		path->refused_at = 0;
	else if (!path->refused_at)
		path->refused_at = path->probe.began;

	if (error && !path->is_down) {
		path_fail(lane, control, failure_of_fabric("a probe", control->port->rail, *error));
	} else if (error) {
		path->failure = failure_of_fabric("a probe", control->port->rail, *error);
		/* With no other path up, the job stands still for as long as this one rests. */
		if (!count_up(control->peer))
			path->next_probe = path->probe.began + PROBE_INTERVAL;
		else if (path->probe.began >= path->next_probe)
			rest(path, lane->now);
	} else if (path->is_down && !path->is_unusable &&
		   (path->probe.began >= path->next_probe || !count_up(control->peer))) {
		rejoin(lane, control);
	}
}

/* Only once another path has answered: all fail when a peer ends, and that is no news of a rail. */
static void announce(struct peer *peer, struct route *control)
{
	struct path *path = path_of(control);
	char evidence[160] = "it fell silent while another answered";

	if (path->failure.cause == CAUSE_FABRIC)
		snprintf(evidence, sizeof(evidence), "%s ended with \"%s\" (provider status %d)",
			 path->failure.what, fabric_error_text(path->failure.error.code),
			 path->failure.error.detail);
	path->is_announced = true;
	control->port->counts.failovers++;
	log_warn("the path from %s to %s of %s is down: %s. Traffic goes on over %u of %u paths. "
		 "See dmesg on both hosts.",
		 control->port->rail->name, peer->nics[control->remote_rail], peer->name, evidence,
		 count_up(peer), peer->known_paths);
}

static bool is_silent(const struct lane *lane, const struct path *path, uint64_t span)
{
	return probe_is_out(&path->probe) && lane->now - path->probe.began >= span;
}

/* Silence on all paths is congestion, or a stop of this process. Neither answers a later probe. */
static void look_for_stall(struct lane *lane, struct peer *peer, struct route *control)
{
	struct path *path = path_of(control);

	if (control->port->failure.cause) {
		path_fail(lane, control, control->port->failure);
		path->is_unusable = true;
	} else if (is_silent(lane, path, STALL) &&
		   peer->latest_answered >= path->probe.began + STALL / 2) {
		path_fail(lane, control,
			  (struct failure){ .cause = CAUSE_NO_PATH, .rail = control->port->rail });
	}
}

/* A probe that waits behind what is stuck on the way to other peers says nothing of this one. */
static bool is_past_hope(const struct lane *lane, const struct path *path)
{
	return path->probe.left
		       ? probe_is_out(&path->probe) && lane->now - path->probe.left >= STALL
		       : is_silent(lane, path, LONGEST_JAM);
}

/*
 * A path that failed long ago may work by now, so each is tried again once all are down. Even then
 * only an endpoint that has vanished, with no answer from any other since, proves the peer gone.
 */
static void give_up_if_gone(struct lane *lane, struct peer *peer)
{
	const struct path *proof = NULL, *end = peer->path + peer->known_paths;
	bool has_usable_path = false;

	for (const struct path *path = peer->path; path < end; path++) {
		bool has_failed =
			path->probe.state == PROBE_FAILED && path->probe.began > peer->alarm;

		if (!has_failed && !path->is_unusable && !is_past_hope(lane, path))
			return;
		has_usable_path |= !path->is_unusable;
		if (path->refused_at > peer->latest_answered)
			proof = path;
	}
	if (has_usable_path && !proof)
		return;

	struct failure failure = proof ? proof->failure : peer->path->failure;

	failure.cause = CAUSE_NO_PATH;
	peer->given_up = lane->now;
	peer_lose(peer, failure);
}

/* After an outage of every path, the others get a moment to follow the first one back. */
static bool is_news(const struct lane *lane, const struct peer *peer, const struct path *path)
{
	return path->is_down && !path->is_announced && count_up(peer) && peer->paths &&
	       peer->latest_answered >= path->changed &&
	       (!peer->recovered || lane->now - peer->recovered >= STALL);
}

static bool needs_probe(const struct lane *lane, const struct peer *peer, const struct path *path,
			bool is_suspect)
{
	bool predates_alarm = path->probe.began <= peer->alarm;

	if (path->is_unusable)
		return false;
	if (path->probe.state == PROBE_WITHOUT_ROOM)
		return true;
	if (path->is_down)
		return lane->now >= path->next_probe || (predates_alarm && !count_up(peer));
	return (peer->alarm && predates_alarm) ||
	       (is_suspect && lane->now - path->probe.began >= PROBE_INTERVAL);
}

bool paths_review(struct lane *lane, struct peer *peer, struct probe_allowance *allowance)
{
	bool is_suspect = probes_are_wanted(lane, peer, PROBE_INTERVAL) ||
			  (peer->suspected && lane->now - peer->suspected < PROBE_INTERVAL);
	bool is_unsettled = is_suspect;

	/* Without connections, only a CLOSE can be waiting for a path. */
	if (!is_suspect && !peer_has_live_connections(peer))
		return false;
	for (unsigned int i = 0; i < peer->known_paths; i++) {
		look_for_stall(lane, peer, &peer->control[i]);
		is_suspect |= !peer->path[i].is_down && is_silent(lane, &peer->path[i], 0);
	}
	give_up_if_gone(lane, peer);
	for (unsigned int i = 0; i < peer->known_paths; i++) {
		struct path *path = &peer->path[i];

		if (is_news(lane, peer, path))
			announce(peer, &peer->control[i]);
		if (needs_probe(lane, peer, path, is_suspect))
			probe_send(lane, &peer->control[i], allowance);
		is_unsettled |= path->is_down ? !path->is_unusable || !path->is_announced
					      : probe_is_out(&path->probe);
	}
	return is_unsettled || allowance->was_short;
}

/* A receiver may wait for nothing and yet have a confirmation stuck, which only it can notice. */
void paths_review_packets(struct lane *lane)
{
	for (struct port *port = lane->ports; port != lane->ports_end; port++) {
		for (uint32_t i = 0; port->packets.used && i < port->packets.touched; i++) {
			struct operation *packet = pool_entry(&port->packets, i);

			if (!packet_is_owed(packet))
				continue;
			if (path_of(packet->route)->is_down ||
			    (lane->failure.cause && packet->age >= HASTY_AGE))
				packet_divert(lane, packet);
			if (packet->age < SUSPECT_AGE && !port->failure.cause)
				packet->age++;
			else
				paths_suspect(lane, packet->route->peer);
		}
	}
}
