/*
 * A keepalive is an empty control message, and its answer is its own completion. A NIC or a kernel
 * gives that, so a stopped process still answers. Each path has one keepalive out at a time.
 *
 * Where the provider orders sends, a keepalive that an outage swallows would hold up all that
 * follows it. Writes are outside that order, so there a keepalive is a write, once the two ends
 * have connected.
 */
#ifndef WEFT_TRANSPORT_LANE_KEEPALIVE_H
#define WEFT_TRANSPORT_LANE_KEEPALIVE_H

#include "transport/lane/peer.h"

/* What one tick of the timer has sent. It bounds the rate, whatever the number of peers. */
struct keepalive_allowance {
	unsigned int on_rail[MAX_RAILS], total;
	bool was_short;
};

/* Whether it has had no completion for so long that a NIC or the path must be hung. */
bool keepalive_is_overdue(const struct lane *lane, const struct keepalive *keepalive);

/* Begins a keepalive, unless one is under way; and posts it, if there is room by now. */
void keepalive_send(struct lane *lane, struct route *control,
		    struct keepalive_allowance *allowance);

/* As control_tx_send, and notes when the keepalive left. */
bool keepalive_post(struct lane *lane, struct operation *tx);

/* Takes the result of a keepalive. `error` is NULL for an answer. */
void keepalive_end(struct lane *lane, struct route *control, const struct fabric_error *error);

/* Whether the peer has been waited for longer than that interval. */
bool keepalive_is_wanted(const struct lane *lane, const struct peer *peer, uint64_t interval);

/* The route on which a peer that is waited for gets its keepalives. */
struct route *keepalive_route(const struct lane *lane, struct peer *peer);

/* What the keepalives say of a peer that is waited for, in a sentence or two for the log. */
const char *keepalive_diagnosis(const struct lane *lane, struct peer *peer);

#endif
