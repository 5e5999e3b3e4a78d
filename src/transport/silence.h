/*
 * A peer that does not answer. A time-out proves nothing, since a link may be down for a moment,
 * and a job that only waits meanwhile loses nothing by it. So the peer is named in a warning and
 * probed on, and is given up only once it has been silent, and waited for, for WEFT_PEER_TIMEOUT.
 */
#ifndef WEFT_TRANSPORT_SILENCE_H
#define WEFT_TRANSPORT_SILENCE_H

#include "transport/peer.h"

/* A control message on that route has failed, with an error that is no proof of departure. */
void silence_note(struct lane *lane, const struct route *control, struct failure evidence);

/* A probe on that route was answered. */
static inline void silence_break(const struct route *control)
{
	path_of(control)->unanswered_at = 0;
}

/* A round's work for one peer. True while the peer needs more looks. */
bool silence_review(struct lane *lane, struct peer *peer);

/* Whether a silence or a wait of that length has used up WEFT_PEER_TIMEOUT. */
static inline bool silence_is_too_long(const struct lane *lane, uint64_t duration)
{
	uint64_t timeout = lane->device->settings->peer_timeout;

	return timeout && duration >= timeout * SECOND;
}

/* Warns, once for each peer, that it will never get a CLOSE. */
void silence_note_lost_close(const struct lane *lane, struct peer *peer);

#endif
