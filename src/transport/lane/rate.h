/*
 * Learning how fast each path to a peer is, relative to the others.
 *
 * Now and then one striped message is a sample: the time from post to completion of each stripe is
 * noted, with the bytes that were queued on its rail. A path that keeps finishing last, and not
 * because it carries more, gets a smaller share of later messages. The cause may be either NIC or
 * the network.
 */
#ifndef WEFT_TRANSPORT_LANE_RATE_H
#define WEFT_TRANSPORT_LANE_RATE_H

#include "transport/lane/peer.h"

enum { FULL_SHARE = 240 };
enum { SAMPLE_INTERVAL = 16 << 20 }; /* bytes between samples, while nothing changes */

static inline unsigned int rate_share(const struct peer *peer, unsigned int path)
{
	return peer->rates.slow_paths >> path & 1 ? peer->rates.of_path[path].share : FULL_SHARE;
}

/* Call this once for each message that is long enough for two stripes. */
bool rate_sample_is_due(const struct lane *lane, struct peer *peer, uint32_t size);

/* For a message on that mask of paths. Returns the sample's id, which is never 0. */
uint8_t rate_begin_sample(const struct lane *lane, struct peer *peer, uint8_t paths);

/* For a write whose `sample` is not 0. */
void rate_note_post(const struct operation *write);
void rate_note_end(const struct lane *lane, const struct operation *write, bool has_arrived);

#endif
