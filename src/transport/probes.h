/*
 * A probe is an empty control message, and its answer is its own completion. A NIC or a kernel
 * gives that, so a stopped process still answers. Each path has one probe out at a time.
 *
 * Where the provider orders sends, a probe that an outage swallows would hold up all that follows
 * it. Writes are outside that order, so there a probe is a write, once the two ends have connected.
 */
#ifndef WEFT_TRANSPORT_PROBES_H
#define WEFT_TRANSPORT_PROBES_H

#include "transport/connection.h"

/* What one round of the watch has sent. It bounds the rate, whatever the number of peers. */
struct probe_allowance {
	unsigned int on_rail[MAX_RAILS], total;
	bool was_short;
};

/* Whether a probe has left so long ago that a NIC, which needs no software for it, must answer. */
bool probe_is_overdue(const struct lane *lane, const struct probe *probe);

/* Begins a probe, unless one is under way; and posts it, if there is room by now. */
void probe_send(struct lane *lane, struct route *control, struct probe_allowance *allowance);

/* As packet_send, for a probe's packet. */
bool probe_post(struct lane *lane, struct operation *packet);

/* `error` is NULL for an answer. */
void probe_end(struct lane *lane, struct route *control, const struct fabric_error *error);

/* Whether the peer has been waited for so long that it is to be probed at this interval. */
bool probes_are_wanted(const struct lane *lane, const struct peer *peer, uint64_t interval);

/* A round's work for one peer, without failover. */
void probes_review(struct lane *lane, struct peer *peer, struct probe_allowance *allowance);

/* What they say of a peer that is waited for, in a sentence or two. */
const char *probes_verdict(const struct lane *lane, struct peer *peer);

#endif
