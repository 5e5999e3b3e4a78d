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

enum probe_state { PROBE_NONE, PROBE_WITHOUT_ROOM, PROBE_POSTED, PROBE_ANSWERED, PROBE_FAILED };

/* The latest on a path. */
struct probe {
	uint64_t began;
	uint64_t left; /* when the provider took it, or 0 */
	enum probe_state state;
};

static inline bool probe_is_out(const struct probe *probe)
{
	return probe->state == PROBE_WITHOUT_ROOM || probe->state == PROBE_POSTED;
}

/* What a control route and a data route have in common. Only failover needs more than the probe. */
struct path {
	struct probe probe;
	uint32_t target; /* the name of where its writes go */
	bool is_down;
	bool is_unusable; /* and down for good: one end has no endpoint there */
	bool is_announced;
	uint64_t changed, rest, next_probe;
	uint64_t no_target_until; /* its receiver had none open */
	struct failure failure;
};

/* Path p joins local rail p % ours to remote rail p % theirs, so both ends use all they have. */
struct peer {
	struct hash_node node;
	unsigned int paths;       /* 0 until it has been met */
	unsigned int known_paths; /* whose control routes are open; before that, the first few */
	unsigned int rails;
	struct route *next_data; /* where the next message starts */
	struct route data[MAX_RAILS], control[MAX_RAILS];

	struct list connections, in_watch;
	struct wait wait; /* its longest, during a round of the watch */
	bool has_notice, loss_is_reported;
	struct path path[MAX_RAILS];
	unsigned int next_control;
	uint64_t latest_answered; /* when that probe began */
	uint64_t latest_written;  /* when the latest write that was acknowledged began */
	uint64_t alarm;           /* when a path last went down */
	uint64_t given_up;        /* when every path was last found to have failed since then */
	uint64_t suspected;

	/* On tcp: where and when it was last knocked for, and with what result. */
	uint8_t address[MAX_ADDRESS];
	uint64_t knocked;
	int knock_answer;

	/* For messages. */
	char name[96];
	char nics[MAX_RAILS][WIRE_NIC_NAME + 1];
	char *difference; /* see peer_difference */
};

/*
 * The settings in which the peer differs, if the handshake found any that only some jobs suffer
 * from; else NULL. Two whole sentences of at most MAX_DIFFERENCE bytes, valid under the lane's
 * lock.
 */
enum { MAX_DIFFERENCE = 480 };

static inline const char *peer_difference(const struct peer *peer)
{
	return peer->difference;
}

static inline struct path *path_of(const struct route *route)
{
	return &route->peer->path[route->path];
}

/* The control addresses of a peer's first rails, as a handle or a greeting has them. */
struct first_addresses {
	const uint8_t *bytes;
	unsigned int count, stride;
};

/* Finds or adds the peer. Returns 0 or a fabric error. */
int peer_reach(struct lane *lane, uint64_t id, struct first_addresses addresses,
	       struct peer **peer);

static inline struct first_addresses addresses_of_greeting(const struct wire_greeting *greeting)
{
	/* Of another version's, only the first is known to be there. */
	return (struct first_addresses){ greeting->addresses,
					 greeting->version == WIRE_VERSION ? greeting->header.count
									   : 1,
					 2u * greeting->address_size };
}

/* Takes its name from a well-formed greeting. */
void peer_name(struct peer *peer, const struct wire_greeting *greeting);

/* Adds all its endpoints. EFA lets a peer write only once that is done. 0 or a fabric error. */
int peer_meet(struct lane *lane, struct peer *peer, const struct wire_greeting *greeting);

/* Points a data route at that target, unless it is there already. 0 or a fabric error. */
int peer_aim(struct lane *lane, struct route *data, const uint8_t *address);

/* The transport says that it is gone, or out of reach. */
void peer_lose(struct peer *peer, struct failure failure);

bool peer_has_live_connections(const struct peer *peer);

void peers_destroy(struct lane *lane);

#endif
