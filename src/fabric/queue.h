/* Where the endpoints of one lane and rail report. The caller serialises all use. */
#ifndef WEFT_FABRIC_QUEUE_H
#define WEFT_FABRIC_QUEUE_H

#include <rdma/fi_eq.h>
#include <rdma/fi_errno.h>

#include "fabric/errors.h"
#include "fabric/rail.h"

enum { COMPLETIONS_PER_READ = 32 };

struct queue {
	struct fid_cq *completions;
	/* What fi_cq_read would look up each time. Most of a waiting rank's time goes here. */
	ssize_t (*read)(struct fid_cq *completions, void *entries, size_t count);
	struct fid_eq *events; /* only on fabric efa, which aborts the process without one */
	uint32_t size;
};

/* The size may come out smaller than wanted, since no NIC reports its maximum. */
int queue_open(struct queue *queue, struct rail *rail, uint32_t wanted);

/* After its endpoints. Accepts one that is zeroed or closed. It is gone even after an error. */
int queue_close(struct queue *queue, struct rail *rail);

/* From now on queue_read finds it empty, even if it is closed. */
void queue_ignore(struct queue *queue);

enum { QUEUE_EMPTY = -FI_EAGAIN, QUEUE_HAS_FAILURE = -FI_EAVAIL };

/* Returns a count, one of the two values above, or an error of the queue itself. */
static inline ssize_t queue_read(struct queue *queue, struct fi_cq_data_entry *entries,
				 size_t count)
{
	return queue->read(queue->completions, entries, count);
}

static inline bool completion_is_immediate(const struct fi_cq_data_entry *entry)
{
	return entry->flags & FI_REMOTE_WRITE;
}

struct failed_operation {
	void *context; /* NULL if the provider names no operation */
	struct fabric_error error;
	bool is_truncation; /* a message was longer than its receive, which is now full */
};

/* Must follow QUEUE_HAS_FAILURE at once. Returns 0, QUEUE_EMPTY or an error of the queue. */
int queue_read_failure(struct queue *queue, struct failed_operation *failure);

/* Call before closing an endpoint, which takes a lock that libefa holds for an unread failure. */
void queue_discard_failures(struct queue *queue);

/* An error that belongs to no operation. False if there is none. */
bool queue_read_event(struct queue *queue, struct fabric_error *error);

#endif
