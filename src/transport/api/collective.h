/* The steps that all ranks of a group take together. */
#ifndef WEFT_TRANSPORT_API_COLLECTIVE_H
#define WEFT_TRANSPORT_API_COLLECTIVE_H

#include "transport/rma/group.h"

/* What only this folder knows of a group. */
struct group_owner {
	struct group group;
	pthread_mutex_t
		collective; /* held through each registration; taken before the lane's lock */
	const volatile uint32_t *aborted;
	uint64_t region_owner;
	bool is_impatient; /* the latest deregistration has waited in vain */
};

static inline struct group_owner *owner_of_group(struct group *group)
{
	return owner_of(group, struct group_owner, group);
}

/* For a deregistration or a close. A rank that is stopped holds up only the first of them. */
uint64_t group_deadline(struct group *group);

bool group_is_aborted(struct group *group);

/*
 * Polls until `is_ready` holds for every rank's link. Otherwise it fails the group: when a rank is
 * lost or has left, when NCCL aborts, and after WEFT_PEER_TIMEOUT.
 */
bool collective_wait(struct group *group, bool (*is_ready)(struct link *link));

/*
 * Tells every rank this one's part of the next window, or if `status` is a failure, that it has
 * none. Then waits for theirs, and returns the common verdict. `window` is NULL after a failure.
 */
enum status collective_exchange(struct group *group, enum status status, struct window *window);

#endif
