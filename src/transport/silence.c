#include "transport/silence.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "transport/probes.h"
#include "transport/watch.h"

/* A stopped peer can hold a later probe up for good, so an old time-out says nothing of today. */
#define EVIDENCE_LIFE (60 * SECOND)

enum { MAX_SUSPECTS = 4 }; /* named at a time; a local link that is down silences every peer */

void silence_note(struct lane *lane, const struct route *control, struct failure evidence)
{
	path_of(control)->unanswered_at = lane->now;
	control->peer->silence.evidence = evidence;
	watch_hurry(lane, control->peer);
}

static bool path_is_silent(const struct lane *lane, const struct path *path)
{
	return (path->unanswered_at && lane->now - path->unanswered_at < EVIDENCE_LIFE) ||
	       probe_is_overdue(lane, &path->probe);
}

/* Returns a route on which it is. Without failover every path is needed; with it, any will do. */
static const struct route *find_silence(const struct lane *lane, const struct peer *peer)
{
	const struct route *silent = NULL;

	for (unsigned int i = 0; i < peer->known_paths; i++) {
		if (path_is_silent(lane, &peer->path[i]))
			silent = &peer->control[i];
		else if (lane->fails_over && !peer->path[i].is_down)
			return NULL;
	}
	return silent;
}

static void describe(const struct route *route, char *text, size_t size)
{
	const struct peer *peer = route->peer;

	if (peer->silence.evidence.cause)
		failure_describe(&peer->silence.evidence, text, size);
	else
		snprintf(text, size, "probes on %s neither arrive nor fail. %s",
			 route->port->rail->name,
			 peer->paths ? "A NIC or the path may hang: see dmesg on both hosts."
				     : "It has never answered. Check that the security group "
				       "allows all traffic from and to itself.");
}

static void announce(struct lane *lane, const struct route *route)
{
	uint64_t timeout = lane->device->settings->peer_timeout;
	char evidence[FAILURE_TEXT], limit[64] = "";

	route->peer->silence.is_announced = true;
	lane->suspects++;
	describe(route, evidence, sizeof(evidence));
	if (timeout)
		snprintf(limit, sizeof(limit), " for up to %" PRIu64 " s", timeout);
	log_warn("%s (process %d) gets no answer from %s: %s This may pass, so the job waits%s "
		 "(WEFT_PEER_TIMEOUT).",
		 text_of_host().text, (int)getpid(), route->peer->name, evidence, limit);
}

static void forget(struct lane *lane, struct peer *peer)
{
	if (peer->silence.is_announced) {
		lane->suspects--;
		if (peer_has_live_connections(peer))
			log_note("%s answers again after %" PRIu64 " ms.", peer->name,
				 peer->silence.duration / MILLISECOND);
	}
	peer->silence = (struct silence){ 0 };
}

static void give_up(const struct lane *lane, struct peer *peer)
{
	struct failure failure = peer->silence.evidence;

	failure.cause = lane->fails_over ? CAUSE_NO_PATH : CAUSE_SILENCE;
	failure.silent_seconds = (uint32_t)lane->device->settings->peer_timeout;
	peer_lose(peer, failure);
}

bool silence_review(struct lane *lane, struct peer *peer)
{
	const struct route *silent = find_silence(lane, peer);

	if (!silent) {
		forget(lane, peer);
		return false;
	}

	bool is_needed = peer_has_live_connections(peer);

	peer->silence.duration += lane->round_length;
	if (is_needed && !peer->silence.is_announced && lane->suspects < MAX_SUSPECTS)
		announce(lane, silent);
	if (peer->wait.peer &&
	    silence_is_too_long(lane, MIN(peer->silence.duration, lane->now - peer->wait.since)))
		give_up(lane, peer);
	return true;
}

/* Once this lane closes, the peer's own probes tell it what the CLOSE would have. */
void silence_note_lost_close(const struct lane *lane, struct peer *peer)
{
	if (lane->failure.cause || peer->loss_is_reported)
		return;
	peer->loss_is_reported = true;
	log_warn("%s (process %d) cannot tell %s that a connection has closed, as it gets no "
		 "answer. If that rank still runs and waits for this one, it hangs.",
		 text_of_host().text, (int)getpid(), peer->name);
}
