/*
 * Getting control messages off a path that is down. Each is safe to repeat and to deliver late, so
 * a copy goes another way, and the original is dropped whenever the provider gives it back.
 */
#ifndef WEFT_TRANSPORT_FAILOVER_DIVERT_H
#define WEFT_TRANSPORT_FAILOVER_DIVERT_H

#include "transport/lane/lane.h"

/* The three entries of struct path_policy for control messages. */
bool divert_after_error(struct lane *lane, struct operation *tx, struct failure failure,
			bool was_posted);
void divert_after_bounce(struct lane *lane, struct operation *tx);
bool divert_if_path_is_down(struct lane *lane, struct operation *tx);

/* One tick's work for all control messages that are out, which a hung NIC would never give back. */
void divert_review(struct lane *lane);

#endif
