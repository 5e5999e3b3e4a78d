/*
 * Why a connection or a lane stopped. It is recorded where it is seen, and logged only if a call
 * comes to return it: a peer that has finished and left is no news.
 */
#ifndef WEFT_TRANSPORT_LANE_FAILURE_H
#define WEFT_TRANSPORT_LANE_FAILURE_H

#include <stddef.h>

#include "base/status.h"
#include "fabric/errors.h"

enum cause {
	CAUSE_NONE,
	CAUSE_FABRIC,
	CAUSE_OWN_NIC, /* the same, for a read of local memory */
	CAUSE_SILENCE, /* the other fields describe the latest time-out, if there was one */
	CAUSE_PEER_REFUSED,
	CAUSE_PEER_CLOSED,
	CAUSE_PEER_ABORTED,
	CAUSE_MISMATCH,     /* a message did not fit; `what` is the peer's difference */
	CAUSE_VIOLATION,    /* the peer broke the wire format's rules */
	CAUSE_DEREGISTERED, /* memory was deregistered while a request used it */
	CAUSE_REVOKED,      /* the lane was closed to protect another connection's memory */
	/* Of a group. */
	CAUSE_NO_MEMORY,
	CAUSE_ABSENT,  /* a rank has not come to a collective step in time */
	CAUSE_ABORTED, /* by NCCL, during such a step */
	CAUSE_LOGGED,  /* a call has failed and said why; `error.code` is its status */
	/* With failover. */
	CAUSE_NO_PATH, /* the other fields describe one path's error, if there was one */
	CAUSE_FENCE_FAILED,
	CAUSE_FLUSH_STALLED,
	CAUSE_COPY_STALLED,
	CAUSE_TOO_LONG,
};

struct failure {
	enum cause cause;
	uint32_t silent_seconds; /* not 0 if the peer was given up for its silence */
	const char *what;        /* what ended in `error`, or broke the rules: "a write" */
	const struct rail *rail;
	struct fabric_error error;
};

static inline struct failure failure_of_fabric(const char *what, const struct rail *rail,
					       struct fabric_error error)
{
	return (struct failure){
		.cause = CAUSE_FABRIC, .what = what, .rail = rail, .error = error
	};
}

static inline struct failure failure_of_status(enum status status)
{
	return (struct failure){ .cause = CAUSE_LOGGED, .error.code = (int)status };
}

enum status failure_status(const struct failure *failure);

/* Whether the transport has said that the peer is gone, or out of reach. */
bool failure_is_loss_of_peer(const struct failure *failure);

/* Whether the fault is in this host, and so must be reported even if the peer has left. */
static inline bool failure_is_of_own_nic(const struct failure *failure)
{
	return failure->cause == CAUSE_OWN_NIC || failure->cause == CAUSE_FLUSH_STALLED ||
	       failure->cause == CAUSE_COPY_STALLED;
}

enum { FAILURE_TEXT = 400 };

/* For a failure that has an error. Writes "a write on rdmap0 ended with ...", and then advice. */
void failure_describe(const struct failure *failure, char *text, size_t size);

/* `subject` is what failed: "the connection to host7 (process 4711)". `more` is put last. */
void failure_log(const struct failure *failure, const char *subject, const char *more);

#endif
