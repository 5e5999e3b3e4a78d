/*
 * The parts of struct lane that belong to the folders above this one. They are embedded, so that
 * the data path reaches them at constant offsets. Each is named for its owner, and scripts/lint
 * checks that no folder below the owner touches it.
 */
#ifndef WEFT_TRANSPORT_LANE_PARTS_H
#define WEFT_TRANSPORT_LANE_PARTS_H

#include <pthread.h>
#include <weft/stats.h>

#include "base/bounds.h"
#include "base/list.h"
#include "base/pool.h"
#include "base/slots.h"
#include "fabric/endpoint.h"
#include "transport/lane/failure.h"

struct connection_ops;
struct peer;
struct route;

/* Connections, and what they have open. */
struct lane_conn {
	struct list stalled; /* connections that have something which they could not post */
	struct pool requests;
	struct slots connections, mrs;

	const struct connection_ops *sender_ops, *receiver_ops;
	/*
	 * For each request, 1 plus the index of the next one of its connection, or 0.
	 * conn/request.c builds it on demand, so it may be stale.
	 */
	uint32_t *request_index;
	uint32_t quarantined;  /* requests that a late write may name, which are never reused */
	struct list expecting; /* connections that wait for something that no request stands for */

	struct slots listeners;
	struct list listening;        /* listeners that have had no HELLO, oldest first */
	struct list long_listening;   /* the same, once the log has named their wait */
	struct list unanswered;       /* listeners whose HELLO waits for accept, oldest first */
	struct list unmatched_hellos; /* rx buffers with a HELLO that no listener wants */
	const char *difference; /* the latest difference in job settings that any peer has shown */
};

/* What the next receiver gives its sender. */
struct lane_p2p {
	uint32_t next_stream;
	unsigned int next_path;
};

/* One connection's wait for its peer. There is none if `peer` is NULL. */
struct wait {
	struct peer *peer;
	struct route *route; /* of that connection's control messages */
	uint64_t since;
	const char *what; /* completes "waits for ... the peer"; NULL if it is only watched */
	enum weft_stats_state state; /* RECEIVING or SENDING */
};

enum { MAX_PATH_CONDITIONS = 4, MAX_PEER_CONDITIONS = 3 };
/* Those, the longest wait to receive, and that of the listeners. */
enum { MAX_CONDITIONS = MAX_PATH_CONDITIONS + MAX_PEER_CONDITIONS + 2 };

struct condition {
	const struct route *route; /* NULL for none */
	uint64_t since;
	enum weft_stats_state state;
};

struct lane_progress {
	struct {
		struct wait longest_wait, longest_receive;
		/* peers that the log has named for a wait which still lasts */
		unsigned int named_waits;
	} timer;
	/* The most telling of those that the latest tick has found. */
	struct {
		struct condition of_paths[MAX_PATH_CONDITIONS], of_peers[MAX_PEER_CONDITIONS];
	} conditions;
	struct {
		uint64_t deadline; /* 0 if no write may be stuck */
		struct failure failure;
	} async_errors;
	/* What the stats file has from this lane so far. */
	struct lane_stats {
		uint64_t counters[MAX_RAILS][WEFT_STATS_COUNTERS];
		uint64_t connections, requests;
		struct weft_stats_wait *wait;
		struct weft_stats_condition *conditions[MAX_CONDITIONS];
		uint64_t sampled_at;
	} stats;
};

struct lane_api {
	struct {
		pthread_mutex_t closing; /* held, before the lane's lock, while endpoints close */
		/* When an abort on a shared lane stops waiting for its transfers. */
		uint64_t shared_deadline;
		/* One deregistration has waited in vain, so later ones do not wait. */
		bool has_timed_out;
		bool is_exposed; /* peers may still write with keys that have been closed */
	} revoke;
	struct {
		/* communicators; changed under the device's lock and the lane's */
		int ref_count;
		enum traffic_class traffic_class;
		struct list in_device; /* under the device's lock */
	} sharing;
	/* Under the progress thread's lock. */
	struct {
		struct list link;
		uint64_t polls_at_turn;
		bool was_polled;
	} thread;
	bool has_warned_of_limit;
};

#endif
