/* With failover: which of a peer's paths work, and getting control messages off the others. */
#ifndef WEFT_TRANSPORT_PATHS_H
#define WEFT_TRANSPORT_PATHS_H

#include "transport/probes.h"

/* An operation on either route of the path has ended in an error of a NIC or of the way. */
void path_fail(struct lane *lane, const struct route *route, struct failure failure);

/* `error` is NULL for an answer. */
void path_take_probe(struct lane *lane, struct route *control, const struct fabric_error *error);

/* Has the next round probe all the peer's paths. */
void paths_suspect(struct lane *lane, struct peer *peer);

/* The control route of the next path that is up. NULL if there is none. */
struct route *paths_next_control(struct peer *peer);

/* Moves a connection's control messages to another path, if its own is down. */
void paths_steer(struct connection *connection);

/* A round's work: first for all packets, then for each peer. True while that needs more looks. */
void paths_review_packets(struct lane *lane);
bool paths_review(struct lane *lane, struct peer *peer, struct probe_allowance *allowance);

#endif
