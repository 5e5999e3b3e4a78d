/*
 * A remote lane, shared by all connections to it.
 *
 * A peer lasts as long as the local lane. libfabric counts no references to an address, and
 * removing one fails operations in both directions.
 */
#ifndef WEFT_TRANSPORT_LANE_PEER_H
#define WEFT_TRANSPORT_LANE_PEER_H

#include "base/identity.h"
#include "transport/lane/lane.h"
#include "wire/addresses.h"

enum keepalive_state {
	KEEPALIVE_NONE,
	KEEPALIVE_WITHOUT_ROOM,
	KEEPALIVE_POSTED,
	KEEPALIVE_ANSWERED,
	KEEPALIVE_FAILED
};

/* The latest keepalive on a path. */
struct keepalive {
	uint64_t began;
	uint64_t left; /* when the provider took it, or 0 */
	enum keepalive_state state;
	bool is_write;
};

static inline bool keepalive_is_out(const struct keepalive *keepalive)
{
	return keepalive->state == KEEPALIVE_WITHOUT_ROOM || keepalive->state == KEEPALIVE_POSTED;
}

/* A path joins one local rail to one remote rail. It has a control route and a data route. */
struct path {
	struct keepalive keepalive;
	uint64_t unanswered_at; /* the latest time-out; 0 if a keepalive was answered since */

	/* With failover. */
	/* Since when keepalives have been told that there is no such endpoint; or 0. */
	uint64_t refused_at;
	uint32_t endpoint_name; /* of the peer's write endpoint */
	bool is_down;
	bool is_unusable; /* it is down for good, since one end has no endpoint there */
	bool is_announced;
	uint64_t changed, backoff, next_keepalive;
	/* The receiver had no write endpoint open, so the path is not used before then. */
	uint64_t reopen_at;
	struct failure failure;
};

struct silence {
	uint64_t duration;       /* for which this process has run and heard nothing */
	struct failure evidence; /* the latest error, if there was any */
	bool is_announced;
};

/* Owned by lane/rate.c. */
struct rates {
	uint8_t slow_paths;           /* a mask */
	uint8_t sample;               /* the id of the latest */
	uint8_t sampled, unfinished;  /* its paths, and those whose stripes are still out */
	uint32_t countdown, interval; /* in bytes, until the next sample */
	uint64_t began;
	struct path_rate {
		uint64_t bytes; /* that were queued on its rail, with the sample's stripe */
		uint64_t time;  /* when that stripe was posted; once it is done, how long it took */
		uint64_t polls; /* the lane's, when it was done */
		uint64_t slow_since;
		uint32_t owed; /* bytes of its share that were too few for a stripe */
		uint8_t share; /* of a slow path: its rate, where a healthy one has FULL_SHARE */
		uint8_t strikes, slow_samples;
		bool keeps_up; /* its latest sample did not hold its message up */
		bool is_announced;
	} of_path[MAX_RAILS];
};

/* Path p joins local rail p % ours to remote rail p % theirs, so both ends use all they have. */
struct peer {
	struct hash_node node;
	unsigned int paths; /* 0 until peer_add_paths */
	/* Those whose control routes are open. During a handshake, only the first few. */
	unsigned int known_paths;
	unsigned int rails;
	uint8_t all_paths;       /* as a mask */
	struct route *next_data; /* whose turn it is */
	struct route data[MAX_RAILS], control[MAX_RAILS];

	struct rates rates;

	struct list connections, in_review;
	struct wait wait; /* the longest wait for it; valid during a tick of the timer */
	bool wait_is_named, loss_is_reported, difference_is_named;
	bool is_stuck;      /* a send to it was lost, where the provider orders them */
	bool is_gone;       /* the latest keepalive found no endpoint there */
	bool has_connected; /* a handshake with it has finished */
	/* Where keepalives are written to, if the provider orders sends. */
	uint64_t keepalive_address, keepalive_key;
	struct silence silence;
	struct path path[MAX_RAILS];
	/* With failover. */
	unsigned int next_control;
	uint64_t latest_answered; /* when the latest keepalive that was answered began */
	uint64_t latest_written;  /* when the latest write that was acknowledged began */
	uint64_t path_failed_at;  /* when a path last went down */
	uint64_t lost_at;         /* when the peer was last found to be gone */
	uint64_t recovered_at;    /* when a path last came back while all were down */
	/* When something last gave reason to check all its paths. */
	uint64_t suspected_at;

	/* On tcp: the address, time and result of the latest TCP connect check. */
	uint8_t address[MAX_ADDRESS];
	uint64_t tcp_checked_at;
	int tcp_answer;

	/* When one of its connections last failed; 0 once the timer finds none that has. */
	uint64_t failed_at;

	/* For the log and the stats file. */
	struct weft_stats_identity identity;
	char name[IDENTITY_TEXT];
	char nics[MAX_RAILS][WIRE_NIC_NAME + 1];
	/*
	 * Sentences that name the job settings in which it differs, if that harms only some jobs.
	 */
	char *difference;
};

static inline struct path *path_of(const struct route *route)
{
	return &route->peer->path[route->path];
}

/*
 * These find the peer, or add it with the routes that a handshake needs: one from the addresses in
 * NCCL's handle, the other from a well-formed greeting. They return 0 or a fabric error.
 */
int peer_find_or_add(struct lane *lane, uint64_t id, const struct addresses *addresses,
		     struct peer **peer);
int peer_of_greeting(struct lane *lane, const struct wire_greeting *greeting, struct peer **peer);

/* Takes its name from a well-formed greeting. */
void peer_set_name(struct peer *peer, const struct wire_greeting *greeting);

/* Opens every path to it. EFA lets a peer write only after that. Returns 0 or a fabric error. */
int peer_add_paths(struct lane *lane, struct peer *peer, const struct wire_greeting *greeting);

/* Points a data route at that write endpoint, unless it is there already. 0 or a fabric error. */
int peer_set_data_address(struct lane *lane, struct route *data, const uint8_t *address);

/* Has the timer's next tick look at the peer. */
static inline void peer_review_next(struct lane *lane, struct peer *peer)
{
	if (!list_is_linked(&peer->in_review))
		list_append(&lane->under_review, &peer->in_review);
}

#define SHORT_TICK (25 * MILLISECOND)

/* The same, and brings that tick forward. */
static inline void peer_review_soon(struct lane *lane, struct peer *peer)
{
	peer_review_next(lane, peer);
	lane->next_tick = MIN(lane->next_tick, lane->now + SHORT_TICK);
}

void peers_destroy(struct lane *lane);

#endif
