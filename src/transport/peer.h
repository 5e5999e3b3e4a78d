/*
 * A remote lane, shared by all connections to it.
 *
 * A peer lasts as long as the local lane. libfabric counts no references to an address, and
 * removing one fails operations in both directions.
 */
#ifndef WEFT_TRANSPORT_PEER_H
#define WEFT_TRANSPORT_PEER_H

#include "transport/lane.h"
#include "transport/wire.h"

/* Path p joins local rail p % ours to remote rail p % theirs, so both ends use all they have. */
struct peer {
	struct hash_node node;
	unsigned int paths; /* 0 until it has been met; until then only control[0] leads anywhere */
	unsigned int rails;
	struct route *next_data; /* where the next message starts */
	struct route data[MAX_RAILS], control[MAX_RAILS];
	char name[96]; /* for messages */
};

/* Finds or adds the peer with that first control endpoint. Returns 0 or a fabric error. */
int peer_reach(struct lane *lane, uint64_t id, const uint8_t *address, struct peer **peer);

/* Takes its name from a well-formed greeting. */
void peer_name(struct peer *peer, const struct wire_greeting *greeting);

/* Adds all its endpoints. EFA lets a peer write only once that is done. 0 or a fabric error. */
int peer_meet(struct lane *lane, struct peer *peer, const struct wire_greeting *greeting);

void peers_destroy(struct lane *lane);

#endif
