/*
 * A remote lane, shared by all connections to it.
 *
 * A peer lasts as long as the local lane. libfabric counts no references to an address, and
 * removing one fails operations in both directions.
 */
#ifndef WEFT_TRANSPORT_PEER_H
#define WEFT_TRANSPORT_PEER_H

#include "transport/addresses.h"
#include "transport/lane.h"

enum probe_state { PROBE_NONE, PROBE_WITHOUT_ROOM, PROBE_POSTED, PROBE_ANSWERED, PROBE_FAILED };

/* The latest on a path. */
struct probe {
	uint64_t began;
	uint64_t left; /* when the provider took it, or 0 */
	enum probe_state state;
	bool is_write;
};

static inline bool probe_is_out(const struct probe *probe)
{
	return probe->state == PROBE_WITHOUT_ROOM || probe->state == PROBE_POSTED;
}

/* What a control route and a data route have in common. */
struct path {
	struct probe probe;
	uint64_t unanswered_at; /* the latest time-out; 0 if a probe was answered since */

	/* With failover. */
	uint64_t refused_at; /* when the first of a run of probes began that found no endpoint */
	uint32_t target;     /* the name of where its writes go */
	bool is_down;
	bool is_unusable; /* and down for good: one end has no endpoint there */
	bool is_announced;
	uint64_t changed, rest, next_probe;
	uint64_t no_target_until; /* its receiver had none open */
	struct failure failure;
};

struct silence {
	uint64_t duration;       /* for which this process has run and heard nothing */
	struct failure evidence; /* the latest error, if there was any */
	bool is_announced;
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
	bool has_notice, loss_is_reported, difference_is_named;
	bool is_stuck;      /* a send to it was lost, where the provider orders them */
	bool has_connected; /* a handshake with it has finished */
	uint64_t probe_address,
		probe_key; /* where probes are written, if the provider orders sends */
	struct silence silence;
	struct path path[MAX_RAILS];
	unsigned int next_control;
	uint64_t latest_answered; /* when that probe began */
	uint64_t latest_written;  /* when the latest write that was acknowledged began */
	uint64_t alarm;           /* when a path last went down */
	uint64_t given_up;        /* when every path was last found to have failed since then */
	uint64_t recovered;       /* when a path last came back while all were down */
	uint64_t suspected;

	/* On tcp: where and when it was last knocked for, and with what result. */
	uint8_t address[MAX_ADDRESS];
	uint64_t knocked;
	int knock_answer;

	/* For messages. */
	char name[96];
	char nics[MAX_RAILS][WIRE_NIC_NAME + 1];
	/* The settings in which it differs, if only some jobs suffer from that: whole sentences. */
	char *difference;
};

static inline struct path *path_of(const struct route *route)
{
	return &route->peer->path[route->path];
}

/* Finds or adds the peer: by what a handle says, or a well-formed greeting. 0 or a fabric error. */
int peer_reach(struct lane *lane, uint64_t id, const struct addresses *addresses,
	       struct peer **peer);
int peer_reach_author(struct lane *lane, const struct wire_greeting *greeting, struct peer **peer);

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
