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
	bool has_ended;
};

/* Finds the communicator's lane on the device, or opens or joins one. */
enum status tenancy_acquire(const struct communicator *communicator, struct device *device,
			    struct tenancy **tenancy);

/* One more use of a tenancy that the caller holds. */
void tenancy_retain(struct tenancy *tenancy);

/* May close the lane. */
void tenancy_release(struct tenancy *tenancy);

/* Acquires one of the communicator's tenancies for the last time. NULL if none is left. */
struct tenancy *tenancy_end_next(const struct communicator *communicator, struct device *device);

#endif
