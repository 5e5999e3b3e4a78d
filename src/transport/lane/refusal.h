/* Posts that the provider keeps refusing, as tcp and verbs do for ever once the peer is gone. */
#ifndef WEFT_TRANSPORT_LANE_REFUSAL_H
#define WEFT_TRANSPORT_LANE_REFUSAL_H

#include "transport/lane/route.h"

/*
 * Call this when a post on the route was refused. It returns POST_REFUSED if the caller should try
 * again. It returns an error once the route has been refused for `timeout`, with no full queue or
 * stopped peer to explain that; with a time-out of 0, only once the peer's host refuses a
 * connection.
 */
int route_note_refusal(struct route *route, uint64_t timeout);

#endif
