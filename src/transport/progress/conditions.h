/*
 * The few facts about a lane that best explain a hang, for `weft why`. A lane may have thousands of
 * peers, so each tick keeps only the most telling troubles and the longest waits.
 */
#ifndef WEFT_TRANSPORT_PROGRESS_CONDITIONS_H
#define WEFT_TRANSPORT_PROGRESS_CONDITIONS_H

#include "transport/lane/peer.h"

void conditions_clear(struct lane *lane);

/* Returns whether the peer has a trouble, which the next tick must then look at again. */
bool conditions_note(struct lane *lane, struct peer *peer);

/* Brings the stats file up to date. */
void conditions_publish(struct lane *lane, struct weft_stats *stats, uint16_t device);
void conditions_withdraw(struct lane *lane, struct weft_stats *stats);

#endif
