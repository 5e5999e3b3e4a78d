/*
 * A port on each rail of a device, with the pools and the lock that all its connections share.
 * Unless it says otherwise, every function in src/transport that is not in transport.h is called
 * with that lock held.
 */
#ifndef WEFT_TRANSPORT_LANE_H
#define WEFT_TRANSPORT_LANE_H

#include "base/lock.h"
#include "transport/device.h"
#include "transport/failure.h"
#include "transport/port.h"
#include "transport/stats.h"

enum { MAX_REQUESTS = 1 << 16, MAX_OPERATIONS = 1 << 16 };

struct flight;

/* `what` completes "waits for ... the peer". There is none if `peer` is NULL. */
struct wait {
	struct peer *peer;
	struct route *route; /* of that connection's control messages */
	uint64_t since;
	const char *what;
};

struct lane {
	struct lock lock;
	const struct provider *provider;
	struct port *ports_end;
	int port_count;
	bool closed; /* its endpoints are, or are being; nothing may touch them */
	bool writes; /* it uses the write protocol */
	bool fails_over;
	bool reads_length_from_completion; /* and its immediates have no room for one */
	uint64_t polls, fruitful_polls;    /* the others found every queue empty */
	uint64_t chores_due; /* the poll that next looks at the two lists below, and for events */
	struct list stalled; /* connections with something that they could not post */
	struct list retries; /* operations to post again */
	struct pool requests, operations;
	struct slots connections, handles;
	/*
	 * Immediates that may still be invited, so that no number of peers can overrun a queue.
	 * Every advertised buffer counts against it, but one that finds too little invites none.
	 */
	int32_t credit, max_credit;

	struct device *device;
	uint64_t id; /* random; what peers know this lane by */
	/* For each request, 1 plus the place of its connection's next one, or 0. It may be stale.
	 */
	uint32_t *request_index;
	struct hash_table peers;
	struct slots listeners;
	struct list undialled, unanswered; /* listeners: with no HELLO; with one that waits */
	struct list strays;                /* inboxes holding a HELLO that nobody listens for */
	uint32_t next_stream;
	unsigned int next_path;
	uint8_t address_size;

	uint64_t now; /* as of the watch's latest round */
	uint64_t
		round_length; /* since the one before, but for time that this process was stopped */
	uint64_t watch_due;
	struct list expecting; /* connections, for watch_expect */
	struct list watched;   /* peers */
	struct wait longest_wait;
	unsigned int notices, suspects; /* peers that were named for a long wait; for silence */
	const char *difference;         /* the latest that any peer has */
	struct flight *flights;         /* with failover */
	struct list flying;             /* the senders that have any */

	uint64_t suspects_deadline; /* 0 if no operation is suspect */
	struct failure suspicion;

	struct failure failure; /* of the whole lane */
	bool retired;           /* takes no new communicators or connections */
	uint64_t shared_grace_end;
	bool grace_is_spent, has_warned_of_limit;
	bool is_exposed;         /* peers may still write with keys that have been closed */
	uint32_t quarantined;    /* requests that such writes name, and so are never reused */
	bool is_abandoned;       /* its endpoints could not be closed */
	pthread_mutex_t closing; /* held, before `lock`, all the while that they are being closed */

	int tenants; /* changed under the device's lock as well */
	enum traffic_class traffic_class;
	struct list in_device; /* under the device's lock */
	struct list in_keeper; /* these three under the keeper's */
	uint64_t polls_at_visit;
	bool was_polled;

	struct lane_stats stats;
	struct port ports[];
};

/*
 * These two are called without the lock. `vital_rails` are those on which the caller could share
 * another lane. If one of them has run out of anything, the result is success and no lane.
 */
enum status lane_open(struct device *device, enum traffic_class traffic_class, uint8_t vital_rails,
		      struct lane **lane);
void lane_destroy(struct lane *lane);

/* A mask of those whose ports have not failed. */
uint8_t lane_working_rails(const struct lane *lane);

/* Fails every connection, and all that come later. */
void lane_fail(struct lane *lane, struct failure failure);

/* The same, unless the lane has failover and another port that works. */
void lane_fail_port(struct lane *lane, struct port *port, struct failure failure);

/* Logs the lane's failure, for a call that has no connection to blame. */
enum status lane_report(const struct lane *lane);

/* Puts a node on `stalled` or `retries`, for the next poll. */
static inline void lane_defer(struct lane *lane, struct list *list, struct list *node)
{
	list_append(list, node);
	lane->chores_due = 0;
}

static inline uint64_t lane_quiet_polls(const struct lane *lane)
{
	return lane->polls - lane->fruitful_polls;
}

static inline void lane_lock(struct lane *lane)
{
	lock_acquire(&lane->lock);
}

static inline void lane_unlock(struct lane *lane)
{
	lock_release(&lane->lock);
}

#endif
