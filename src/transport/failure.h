/*
 * Why a connection or a lane stopped. It is recorded where it is seen, and logged only if a call
 * comes to return it: a peer that has finished and left is no news.
 */
#ifndef WEFT_TRANSPORT_FAILURE_H
#define WEFT_TRANSPORT_FAILURE_H

#include "base/status.h"
#include "fabric/errors.h"

enum cause {
	CAUSE_NONE,
	CAUSE_FABRIC,
	CAUSE_PEER_REFUSED,
	CAUSE_PEER_CLOSED,
	CAUSE_PEER_ABORTED,
	CAUSE_VIOLATION,    /* the peer broke the wire format's rules */
	CAUSE_DEREGISTERED, /* with a request open */
	CAUSE_FENCED,       /* on account of another connection */
	/* With failover. */
	CAUSE_NO_PATH, /* the rest is of one path's failure, if any had an error */
	CAUSE_FENCE_FAILED,
	CAUSE_FLUSH_STALLED,
	CAUSE_TOO_LONG,
};

struct failure {
	enum cause cause;
	const char *what; /* for CAUSE_FABRIC and CAUSE_VIOLATION: "a write" */
	const struct rail *rail;
	struct fabric_error error;
};

static inline struct failure failure_of_fabric(const char *what, const struct rail *rail,
					       struct fabric_error error)
{
	return (struct failure){ CAUSE_FABRIC, what, rail, error };
}

enum status failure_status(const struct failure *failure);

/* Whether the transport has said that the peer is gone, or out of reach. */
bool failure_is_loss_of_peer(const struct failure *failure);

/* `subject` is what failed: "the connection to host7 (process 4711)". `more` is put last. */
void failure_log(const struct failure *failure, const char *subject, const char *more);

#endif
