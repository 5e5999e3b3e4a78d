/*
 * A lane: one iface on each rail of a device, with the pools and the lock that all its connections
 * share. It is what UCX calls a worker.
 *
 * Unless it says otherwise, every function in src/transport that api/transport.h does not declare
 * is called with the lane's lock held.
 */
#ifndef WEFT_TRANSPORT_LANE_LANE_H
#define WEFT_TRANSPORT_LANE_LANE_H

#include "base/lock.h"
#include "host/device.h"
#include "transport/lane/events.h"
#include "transport/lane/iface.h"
#include "transport/lane/parts.h"
#include "transport/lane/policy.h"

enum { MAX_OPERATIONS = 1 << 16 };

struct failover;
struct group;

struct lane {
	/* The data path reads these, so they lie together. */
	struct lock lock;
	const struct provider *provider;
	struct iface *ifaces_end;
	int iface_count;
	bool closed; /* its endpoints are closed, or are being closed, and nothing may touch them */
	bool writes; /* it uses the write protocol */
	/* it carries sends by writes, and immediates have no room for a length */
	bool reads_length_from_completion;
	uint64_t polls, nonempty_polls;
	uint64_t deferred_due; /* the poll that next does deferred work, and looks at the clock */
	struct list retries;   /* operations to post again */
	struct pool operations;
	/*
	 * How many more immediates peers may be asked to send. It keeps any number of peers from
	 * overrunning a completion queue. Each advertised buffer takes some, and one that finds too
	 * little asks for plain writes instead.
	 */
	int32_t credit, max_credit;
	struct lane_conn conn;

	struct device *device;
	const struct lane_events *events;
	const struct path_policy *policy;
	uint64_t id; /* random; what peers know this lane by */
	uint8_t address_size;
	struct hash_table peers;
	struct list under_review;  /* the peers that the timer's next tick will look at */
	unsigned int silent_peers; /* peers that the log has named as silent, and that still are */

	uint64_t now; /* as of the timer's latest tick */
	/* the time since the tick before, less any for which this process was stopped */
	uint64_t tick_length;
	uint64_t next_tick;

	struct failure failure; /* of the whole lane */
	bool is_draining;       /* it takes no new communicators or connections */
	bool is_abandoned;      /* its endpoints could not be closed, so it is never freed whole */

	struct lane_p2p p2p;
	struct group *rma;         /* NULL unless the lane is a group's, and so has no other use */
	struct failover *failover; /* NULL without WEFT_FAILOVER */
	struct lane_progress progress;
	struct lane_api api;
	struct iface ifaces[];
};

/* A mask of the rails whose ifaces have not failed. */
uint8_t lane_working_rails(const struct lane *lane);

/* Fails every connection, and all that come later. */
void lane_fail(struct lane *lane, struct failure failure);

/* Logs the lane's failure, for a call that has no connection to report it for. */
enum status lane_report(const struct lane *lane);

/* Puts a node on a list of deferred work, which the next poll then does. */
static inline void lane_defer(struct lane *lane, struct list *list, struct list *node)
{
	list_append(list, node);
	lane->deferred_due = 0;
}

/*
 * How many polls have found every queue empty. Once this number has grown, everything that had
 * arrived before has been read.
 */
static inline uint64_t lane_quiet_polls(const struct lane *lane)
{
	return lane->polls - lane->nonempty_polls;
}

/* Whether a wait that began then has lasted for WEFT_PATIENCE, and so deserves a warning. */
static inline bool lane_wait_is_long(const struct lane *lane, uint64_t since, uint64_t now)
{
	uint64_t seconds = lane->device->settings->patience;

	return seconds && now - since >= seconds * SECOND;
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
