#include "transport/lane/silence.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/identity.h"
#include "base/log.h"
#include "transport/lane/keepalive.h"

/*
 * How long a time-out counts as evidence. A peer that is merely stopped can hold the next keepalive
 * up for good, and must not be failed for an old outage.
 */
#define EVIDENCE_LIFE (60 * SECOND)

enum { MAX_NAMED_PEERS = 4 }; /* named at a time; a local link that is down silences every peer */

void silence_note(struct lane *lane, const struct route *control, struct failure evidence)
{
	path_of(control)->unanswered_at = lane->now;
	control->peer->silence.evidence = evidence;
	peer_review_soon(lane, control->peer);
}

bool path_is_silent(const struct lane *lane, const struct path *path)
{
	return (path->unanswered_at && lane->now - path->unanswered_at < EVIDENCE_LIFE) ||
	       keepalive_is_overdue(lane, &path->keepalive);
}

static void describe(const struct route *route, char *text, size_t size)
{
	const struct peer *peer = route->peer;

	if (peer->silence.evidence.cause)
		failure_describe(&peer->silence.evidence, text, size);
	else
		snprintf(text, size, "keepalives on %s neither arrive nor fail. %s",
			 route->iface->rail->name,
			 peer->paths ? "A NIC or the path may hang: see dmesg on both hosts."
				     : "It has never answered. Check that the security group "
				       "allows all traffic from and to itself.");
}

static void announce(struct lane *lane, const struct route *route)
{
	uint64_t timeout = lane->device->settings->peer_timeout;
	char evidence[FAILURE_TEXT], limit[64] = "";

	route->peer->silence.is_announced = true;
	lane->silent_peers++;
	describe(route, evidence, sizeof(evidence));
	if (timeout)
		snprintf(limit, sizeof(limit), " for up to %" PRIu64 " s", timeout);
	log_warn("%s gets no answer from %s: %s This may pass, so the job waits%s "
		 "(WEFT_PEER_TIMEOUT).",
		 identity_describe_self().text, route->peer->name, evidence, limit);
}

static void forget(struct lane *lane, struct peer *peer)
{
	if (peer->silence.is_announced) {
		lane->silent_peers--;
		if (lane->events->peer_is_needed(peer))
			log_note("%s answers again after %" PRIu64 " ms.", peer->name,
				 peer->silence.duration / MILLISECOND);
	}
	peer->silence = (struct silence){ 0 };
}

static void give_up(const struct lane *lane, struct peer *peer, enum cause cause)
{
	struct failure failure = peer->silence.evidence;

	failure.cause = cause;
	failure.silent_seconds = (uint32_t)lane->device->settings->peer_timeout;
	lane->events->peer_lost(peer, failure);
}

bool silence_review(struct lane *lane, struct peer *peer, const struct route *silent,
		    enum cause cause)
{
	if (!silent) {
		forget(lane, peer);
		return false;
	}

	bool is_needed = lane->events->peer_is_needed(peer);

	peer->silence.duration += lane->tick_length;
	if (is_needed && !peer->silence.is_announced && lane->silent_peers < MAX_NAMED_PEERS)
		announce(lane, silent);
	if (peer->wait.peer &&
	    silence_is_too_long(lane, MIN(peer->silence.duration, lane->now - peer->wait.since)))
		give_up(lane, peer, cause);
	return true;
}

/* Once this lane closes, the peer's own keepalives tell it what the CLOSE would have. */
void silence_note_lost_close(const struct lane *lane, struct peer *peer)
{
	if (lane->failure.cause || peer->loss_is_reported)
		return;
	peer->loss_is_reported = true;
	log_warn("%s cannot tell %s that a connection has closed, as it gets no "
		 "answer. If that rank still runs and waits for this one, it hangs.",
		 identity_describe_self().text, peer->name);
}
