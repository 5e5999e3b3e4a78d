/*
 * A group: the ranks that NCCL connects for one-sided operations. It has a lane to itself.
 *
 * EFA neither orders writes nor adds to memory, so the target's CPU does both. An origin numbers
 * its writes to each target, and the target retires them in that order. A signal is an action that
 * rides on a write, and so takes effect only when every earlier write has arrived.
 *
 * A group fails as a whole, and for good.
 */
#ifndef WEFT_TRANSPORT_RMA_GROUP_H
#define WEFT_TRANSPORT_RMA_GROUP_H

#include "memory/cpu_view.h"
#include "transport/conn/connection.h"
#include "wire/rma.h"

struct rma_policy;
struct rma_request;
struct totals;
struct word;

/* One collective registration. */
struct window {
	struct hash_node node;
	uint32_t number;
	bool is_complete;      /* every rank's part is known */
	bool is_closing;       /* no further operation may name it */
	struct region *region; /* NULL if this rank's part is empty */
	size_t size;
	struct cpu_view view;
	struct totals *totals; /* if only signals ever change its words; else NULL */
	struct window_part {
		uint64_t address, size;
		uint64_t keys[MAX_RAILS];
		bool is_withdrawn;
	} parts[]; /* by link */
};

/* Adds a value to a word. */
struct signal {
	uint64_t offset, value;
	uint32_t window;
};

/* The two-way connection to one rank. */
struct link {
	struct connection connection;
	struct group *group;
	uint32_t rank;

	struct link_origin {
		struct list requests;      /* the unfinished ones, oldest first */
		struct rma_request *uncut; /* the first that is not yet wholly in pieces */
		struct list gets;          /* those that the target has yet to answer */
		uint64_t sent, acknowledged;
		uint32_t credit;       /* the target's */
		uint32_t first_place;  /* of this rank, in immediates */
		uint32_t first_record; /* of this rank, in the target's mailbox */
		struct signal
			*defined;  /* what the target has for each action; NULL before the first */
		uint64_t finished; /* requests */
		/* Why a bare signal found no endpoint, and how long the rank has stayed since. */
		struct failure lost_signal;
		uint64_t lost_for;
	} origin;

	struct link_target {
		uint64_t retired, acknowledged;
		uint16_t *arrivals; /* by sequence: 0, or 1 plus the action of a write that waits */
		struct signal *defined;
		/* A word that users may reset, to which this rank's latest add is unpublished. */
		struct word *word;
		struct list in_word; /* in that word's list, or in the group's `unblocked` */
		uint32_t answers;    /* unfinished ones, to this rank's gets */
	} target;

	/* Its latest two, by number. A rank is never more than one registration ahead. */
	struct wire_window announced[2];
	struct wire_withdrawal asked, answered; /* its latest WITHDRAW and WITHDRAWN */
	bool owes_answer;                       /* to that WITHDRAW */
	bool is_watched;                        /* it gets keepalives even while nothing waits */
};

enum { NO_CULPRIT = WIRE_MAX_RANKS, FOUND_WINDOWS = 64 };

struct join {
	struct list in_group;
	struct wire_greeting greeting;
};

struct group {
	struct lane *lane;
	const struct rma_policy *policy;
	const struct connection_ops *link_ops;
	uint32_t ranks, rank;
	uint32_t credit;         /* of each link: a power of two */
	unsigned int rank_shift; /* of a place */
	uint32_t sequence_mask;  /* of a place */
	/*
	 * One for each rank, and then the loopback link, by which this rank's NICs reach its own
	 * words. That one is apart so that it never waits behind the signals that it publishes. It
	 * also takes the messages of ranks that have not yet learnt their link's token.
	 */
	struct link **links, *loopback;

	struct hash_table windows;
	struct window *found_windows[FOUND_WINDOWS]; /* a cache of that table, by number */
	uint64_t salt;          /* added to a window's number, gives NCCL's handle */
	struct window *mailbox; /* where records arrive: one place for each credit */
	/* A window on a GPU for flushes to read, once a get has gone into any. */
	struct window *flush_window;

	struct pool operations; /* in registered memory; rma/post.h has their bodies */
	struct region *operations_region;
	struct list staged[MAX_RAILS]; /* operations that are yet to be posted */
	uint32_t staged_count;

	struct list free_requests, request_blocks;
	uint32_t open_requests;

	struct hash_table words;
	struct list due_words, free_words;
	struct list unblocked; /* links whose word has been published */

	struct list joins; /* greetings that connect has yet to read */
	uint32_t join_count;
	bool is_connected;
	struct wire_window announcement; /* this rank's latest */
	bool is_registering;
	struct wire_withdrawal withdrawal; /* this rank's latest */

	struct failure failure;
	const struct link *witness; /* the link that failed first, or NULL */
	uint32_t culprit;           /* the rank that is to blame, as far as is known */
	bool is_leaving;            /* it closes without a fault, which is no news to anyone */
	/* The first rank that closed the group without a fault, and when; 0 once the log has said
	 * so. */
	const struct link *leaver;
	uint64_t left_at;
	bool is_reported;
	atomic_bool has_failed; /* may be read without the lock */

	struct communicator communicator;
};

static inline struct link *link_of(const struct connection *connection)
{
	return (struct link *)(uintptr_t)connection;
}

/* Whether the rank has closed its end without a fault. */
static inline bool link_has_left(const struct link *link)
{
	return link->connection.peer_has_departed &&
	       link->connection.errors.failure.cause == CAUSE_PEER_CLOSED;
}

/* By the number that all ranks know it by. NULL if there is none, or no longer. */
static inline struct window *group_find_window(struct group *group, uint64_t number)
{
	struct window **found = &group->found_windows[number % FOUND_WINDOWS];

	if (likely(*found && (*found)->node.key == number))
		return *found;

	struct hash_node *node = hash_find(&group->windows, number, NULL);

	*found = node ? owner_of(node, struct window, node) : NULL;
	return *found;
}

static inline void group_remove_window(struct group *group, struct window *window)
{
	group->found_windows[window->number % FOUND_WINDOWS] = NULL;
	hash_remove(&group->windows, &window->node);
}

static inline bool range_fits(uint64_t offset, uint64_t length, uint64_t size)
{
	return offset <= size && length <= size - offset;
}

/* Where the lane's reads and writes have their operations. */
static inline const struct pool *lane_transfers(const struct lane *lane)
{
	return lane->rma ? &lane->rma->operations : &lane->operations;
}

/* Has the lane's next poll end with group_do_deferred. */
static inline void group_defer(struct group *group)
{
	group->lane->deferred_due = 0;
}

/* Fails every link, which tells every rank. `witness` is NULL if no link has to do with it. */
void group_fail(struct group *group, const struct link *witness, struct failure failure);

/* The rank has broken the wire format's rules. `what` completes "the peer sent ...". */
void link_fail_violation(struct link *link, const char *what);

/* Logs the failure, the first time, and returns its status. `more` is put last. */
enum status group_report(struct group *group, const char *more);

#endif
