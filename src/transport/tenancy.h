/* A communicator's use of a lane. These functions are called without any lock. */
#ifndef WEFT_TRANSPORT_TENANCY_H
#define WEFT_TRANSPORT_TENANCY_H

#include "transport/lane.h"
#include "transport/transport.h"

struct tenancy {
	struct communicator communicator;
	struct lane *lane;

	/* Under the device's lock. */
	struct list link;
	unsigned int users; /* listeners and connections */
	uint64_t thread;    /* that made the latest of them, for as long as it lives; or 0 */
	bool has_ended;
};

/* Finds the communicator's lane on the device, or opens or joins one. */
enum status tenancy_acquire(const struct communicator *communicator, struct device *device,
			    struct tenancy **tenancy);

/* One more use of a tenancy that the caller holds. */
void tenancy_retain(struct tenancy *tenancy);

/* May close the lane. */
void tenancy_release(struct tenancy *tenancy);

/*
 * Marks one of the communicator's tenancies as ended, and acquires it. NULL if none is left. It is
 * deserted unless a thread other than the caller's may still use it.
 */
struct tenancy *tenancy_end_next(const struct communicator *communicator, struct device *device,
				 bool *is_deserted);

/* Marks one of that thread's tenancies as having lost it, and acquires it. NULL if none is left. */
struct tenancy *tenancy_orphan_next(uint64_t thread, struct device *device, bool *has_ended);

#endif
