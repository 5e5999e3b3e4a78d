/*
 * A peer that does not answer. A time-out proves nothing, since a link may be down for a moment,
 * and a job that only waits meanwhile loses nothing by it. So the peer is named in a warning and
 * gets more keepalives. It is given up only once it has been both silent and waited for during all
 * of WEFT_PEER_TIMEOUT.
 */
#ifndef WEFT_TRANSPORT_LANE_SILENCE_H
#define WEFT_TRANSPORT_LANE_SILENCE_H

#include "transport/lane/peer.h"

/* A control message on that route has failed, with an error that is no proof of departure. */
void silence_note(struct lane *lane, const struct route *control, struct failure evidence);

/* A keepalive on that route was answered. */
static inline void silence_break(const struct route *control)
{
	path_of(control)->unanswered_at = 0;
}

/* Whether a message on it has lately timed out, or its keepalive is overdue. */
bool path_is_silent(const struct lane *lane, const struct path *path);

/*
 * One tick's work for a peer. `silent` is a route that shows it to be cut off, or NULL if it is
 * not; `cause` is what its connections fail with at the time-out. True while it needs more ticks.
 */
bool silence_review(struct lane *lane, struct peer *peer, const struct route *silent,
		    enum cause cause);

/* Whether a silence or a wait of that length has used up WEFT_PEER_TIMEOUT. */
static inline bool silence_is_too_long(const struct lane *lane, uint64_t duration)
{
	uint64_t timeout = lane->device->settings->peer_timeout;

	return timeout && duration >= timeout * SECOND;
}

/* Warns, once for each peer, that it will never get a CLOSE. */
void silence_note_lost_close(const struct lane *lane, struct peer *peer);

#endif
