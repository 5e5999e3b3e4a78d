#include "transport/failover/paths.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "transport/lane/silence.h"

#define KEEPALIVE_INTERVAL (500 * MILLISECOND)
#define STALL (2 * SECOND)
#define LONGEST_JAM (30 * SECOND) /* of a send queue; a NIC that works times out sooner */
#define SHORTEST_BACKOFF (250 * MILLISECOND)
#define LONGEST_BACKOFF (32 * SECOND)
#define PROBATION (60 * SECOND) /* a path that fails again so soon is flapping */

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
	peer->suspected_at = lane->now;
	peer_review_soon(lane, peer);
}

static void back_off(struct path *path, uint64_t now)
{
	path->backoff = path->backoff ? MIN(2 * path->backoff, LONGEST_BACKOFF) : SHORTEST_BACKOFF;
	path->next_keepalive = now + path->backoff;
}

void path_fail(struct lane *lane, const struct route *route, struct failure failure)
{
	struct peer *peer = route->peer;
	struct path *path = path_of(route);

	if (path->is_down)
		return;
	if (lane->now - path->changed > PROBATION)
		path->backoff = 0;
	back_off(path, lane->now);
	path->is_down = true;
	path->is_announced = false;
	path->changed = peer->path_failed_at = lane->now;
	path->failure = failure;
	peer_review_soon(lane, peer);
	steer_all(peer);
}

static void rejoin(struct lane *lane, struct route *control)
{
	struct peer *peer = control->peer;
	struct path *path = path_of(control);
	uint64_t absence = (lane->now - path->changed) / MILLISECOND;

	if (!count_up(peer))
		peer->recovered_at = lane->now;
	path->is_down = false;
	path->changed = lane->now;
	steer_all(peer);
	if (!path->is_announced)
		return;
	control->iface->counts.rejoins++;
	log_note("the path from %s to %s of %s works again after %" PRIu64
		 " ms. %u of %u paths are up.",
		 control->iface->rail->name, peer->nics[control->remote_rail], peer->name, absence,
		 count_up(peer), peer->known_paths);
}

void path_take_keepalive(struct lane *lane, struct route *control, const struct fabric_error *error)
{
	struct path *path = path_of(control);

	if (!error || !fabric_error_proves_departure(lane->provider, *error))
		path->refused_at = 0;
	else if (!path->refused_at)
		path->refused_at = path->keepalive.began;

	if (error && !path->is_down) {
		path_fail(lane, control,
			  failure_of_fabric("a keepalive", control->iface->rail, *error));
	} else if (error) {
		path->failure = failure_of_fabric("a keepalive", control->iface->rail, *error);
		/* With no other path up, the job would stand still during a back-off. */
		if (!count_up(control->peer))
			path->next_keepalive = path->keepalive.began + KEEPALIVE_INTERVAL;
		else if (path->keepalive.began >= path->next_keepalive)
			back_off(path, lane->now);
	} else if (path->is_down && !path->is_unusable &&
		   (path->keepalive.began >= path->next_keepalive || !count_up(control->peer))) {
		rejoin(lane, control);
	}
}

/*
 * Logs that a path is down. That waits until another path has answered: all of them fail when a
 * peer ends, which says nothing about a rail.
 */
static void announce(struct peer *peer, struct route *control)
{
	struct path *path = path_of(control);
	char evidence[160] = "it fell silent while another answered";

	if (path->failure.cause == CAUSE_FABRIC)
		snprintf(evidence, sizeof(evidence), "%s ended with \"%s\" (provider status %d)",
			 path->failure.what, fabric_error_text(path->failure.error.code),
			 path->failure.error.detail);
	path->is_announced = true;
	control->iface->counts.failovers++;
	log_warn("the path from %s to %s of %s is down: %s. Traffic goes on over %u of %u paths. "
		 "See dmesg on both hosts.",
		 control->iface->rail->name, peer->nics[control->remote_rail], peer->name, evidence,
		 count_up(peer), peer->known_paths);
}

static bool is_silent(const struct lane *lane, const struct path *path, uint64_t span)
{
	return keepalive_is_out(&path->keepalive) && lane->now - path->keepalive.began >= span;
}

/*
 * A silent path is down only if a later keepalive on another was answered. Silence on all paths is
 * congestion, or means that this process was stopped.
 */
static void look_for_stall(struct lane *lane, struct peer *peer, struct route *control)
{
	struct path *path = path_of(control);

	if (control->iface->failure.cause) {
		path_fail(lane, control, control->iface->failure);
		path->is_unusable = true;
	} else if (is_silent(lane, path, STALL) &&
		   peer->latest_answered >= path->keepalive.began + STALL / 2) {
		path_fail(lane, control,
			  (struct failure){ .cause = CAUSE_NO_PATH, .rail = control->iface->rail });
	}
}

/* A keepalive that has not left may be behind messages to other peers, so it gets much longer. */
static bool is_stalled(const struct lane *lane, const struct path *path)
{
	return path->keepalive.left ? keepalive_is_out(&path->keepalive) &&
					      lane->now - path->keepalive.left >= STALL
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
		bool has_failed = path->keepalive.state == KEEPALIVE_FAILED &&
				  path->keepalive.began > peer->path_failed_at;

		if (!has_failed && !path->is_unusable && !is_stalled(lane, path))
			return;
		has_usable_path |= !path->is_unusable;
		if (path->refused_at > peer->latest_answered)
			proof = path;
	}
	if (has_usable_path && !proof)
		return;

	struct failure failure = proof ? proof->failure : peer->path->failure;

	failure.cause = CAUSE_NO_PATH;
	peer->lost_at = lane->now;
	lane->events->peer_lost(peer, failure);
}

/* After an outage of every path, the others get a moment to follow the first one back. */
static bool must_announce(const struct lane *lane, const struct peer *peer, const struct path *path)
{
	return path->is_down && !path->is_announced && count_up(peer) && peer->paths &&
	       peer->latest_answered >= path->changed &&
	       (!peer->recovered_at || lane->now - peer->recovered_at >= STALL);
}

static bool needs_keepalive(const struct lane *lane, const struct peer *peer,
			    const struct path *path, bool is_suspect)
{
	bool predates_failure = path->keepalive.began <= peer->path_failed_at;

	if (path->is_unusable)
		return false;
	if (path->keepalive.state == KEEPALIVE_WITHOUT_ROOM)
		return true;
	if (path->is_down)
		return lane->now >= path->next_keepalive || (predates_failure && !count_up(peer));
	return (peer->path_failed_at && predates_failure) ||
	       (is_suspect && lane->now - path->keepalive.began >= KEEPALIVE_INTERVAL);
}

static bool review_paths(struct lane *lane, struct peer *peer,
			 struct keepalive_allowance *allowance)
{
	bool is_suspect =
		keepalive_is_wanted(lane, peer, KEEPALIVE_INTERVAL) ||
		(peer->suspected_at && lane->now - peer->suspected_at < KEEPALIVE_INTERVAL);
	bool is_unsettled = is_suspect;

	/* Without connections, only a CLOSE can be waiting for a path. */
	if (!is_suspect && !lane->events->peer_is_needed(peer))
		return false;
	for (unsigned int i = 0; i < peer->known_paths; i++) {
		look_for_stall(lane, peer, &peer->control[i]);
		is_suspect |= !peer->path[i].is_down && is_silent(lane, &peer->path[i], 0);
	}
	give_up_if_gone(lane, peer);
	for (unsigned int i = 0; i < peer->known_paths; i++) {
		struct path *path = &peer->path[i];

		if (must_announce(lane, peer, path))
			announce(peer, &peer->control[i]);
		if (needs_keepalive(lane, peer, path, is_suspect))
			keepalive_send(lane, &peer->control[i], allowance);
		is_unsettled |= path->is_down ? !path->is_unusable || !path->is_announced
					      : keepalive_is_out(&path->keepalive);
	}
	return is_unsettled || allowance->was_short;
}

/* A route that shows the peer to be cut off, or NULL while some path may still work. */
static const struct route *find_silence(const struct lane *lane, const struct peer *peer)
{
	const struct route *silent = NULL;

	for (unsigned int i = 0; i < peer->known_paths; i++) {
		if (path_is_silent(lane, &peer->path[i]))
			silent = &peer->control[i];
		else if (!peer->path[i].is_down)
			return NULL;
	}
	return silent;
}

bool paths_review(struct lane *lane, struct peer *peer, struct keepalive_allowance *allowance)
{
	bool is_unsettled = review_paths(lane, peer, allowance);

	return silence_review(lane, peer, find_silence(lane, peer), CAUSE_NO_PATH) || is_unsettled;
}

int path_write_off(struct route *route, int error)
{
	struct path *path = path_of(route);

	if (error == -ENOMEM)
		return error;
	path->is_down = path->is_unusable = true;
	path->failure = failure_of_fabric("adding its address", route->iface->rail,
					  (struct fabric_error){ .code = error });
	return 0;
}
