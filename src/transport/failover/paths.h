/* Which of a peer's paths work: taking one down on evidence, and back when it answers again. */
#ifndef WEFT_TRANSPORT_FAILOVER_PATHS_H
#define WEFT_TRANSPORT_FAILOVER_PATHS_H

#include "transport/conn/connection.h"
#include "transport/lane/keepalive.h"

/* Takes a route's path down, after an error of either NIC or of the network between them. */
void path_fail(struct lane *lane, const struct route *route, struct failure failure);

/* Takes a path down or brings it back, by a keepalive's result. `error` is NULL for an answer. */
void path_take_keepalive(struct lane *lane, struct route *control,
			 const struct fabric_error *error);

/* Has the next tick send a keepalive on each of the peer's paths. */
void paths_suspect(struct lane *lane, struct peer *peer);

/* The control route of the next path that is up. NULL if there is none. */
struct route *paths_next_control(struct peer *peer);

/* Moves a connection's control messages to another path, if its own is down. */
void paths_steer(struct connection *connection);

/* One tick's work for a peer. True while it needs more. */
bool paths_review(struct lane *lane, struct peer *peer, struct keepalive_allowance *allowance);

/* A route could not be opened, which costs only its path. Returns any error that is left. */
int path_write_off(struct route *route, int error);

#endif
