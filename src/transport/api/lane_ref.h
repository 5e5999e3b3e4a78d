/*
 * A communicator's reference to its lane on one device. These functions are called without any
 * lock.
 */
#ifndef WEFT_TRANSPORT_API_LANE_REF_H
#define WEFT_TRANSPORT_API_LANE_REF_H

#include "transport/api/transport.h"
#include "transport/lane/lane.h"

struct lane_ref {
	struct communicator communicator;
	struct lane *lane;

	/* Under the device's lock. */
	struct list link;
	unsigned int users; /* listeners and connections */
	uint64_t thread;    /* the one that made the latest of them, while it lives; or 0 */
	bool has_ended;
};

/* A connection or a listener knows only its communicator, which lies in here. */
static inline struct lane_ref *lane_ref_of(const struct communicator *communicator)
{
	return owner_of((uintptr_t)communicator, struct lane_ref, communicator);
}

/* Finds the communicator's lane on the device, or opens or joins one. */
enum status lane_ref_acquire(const struct communicator *communicator, struct device *device,
			     struct lane_ref **ref);

/* One more use of a lane reference that the caller holds. */
void lane_ref_retain(struct lane_ref *ref);

/* May close the lane. */
void lane_ref_release(struct lane_ref *ref);

/*
 * Marks one of the communicator's references as ended, and acquires it. NULL if none is left. It is
 * unused unless a thread other than the caller's may still use it.
 */
struct lane_ref *lane_ref_end_next(const struct communicator *communicator, struct device *device,
				   bool *is_unused);

/*
 * Marks one of that thread's lane references as having lost it, and acquires it. NULL if none is
 * left.
 */
struct lane_ref *lane_ref_orphan_next(uint64_t thread, struct device *device, bool *has_ended);

#endif
