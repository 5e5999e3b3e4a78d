/*
 * The regions that are bound to one endpoint, where the provider asks for that (FI_MR_ENDPOINT).
 *
 * Such an endpoint cannot close before its regions, yet an abort must close it while some are still
 * registered. So each region is closed by whichever comes first: its holder, or
 * bound_regions_close.
 */
#ifndef WEFT_FABRIC_BOUND_REGIONS_H
#define WEFT_FABRIC_BOUND_REGIONS_H

#include "base/list.h"
#include "fabric/registration.h"

struct fid_ep;

struct bound_regions {
	pthread_mutex_t lock;
	struct fid_ep *endpoint; /* NULL unless it is open */
	struct list bindings;
};

/* Call this once the endpoint is enabled. */
void bound_regions_open(struct bound_regions *bound_regions, struct fid_ep *endpoint);

/* Closes every region that is bound. Accepts a struct that is zeroed or closed. */
void bound_regions_close(struct bound_regions *bound_regions, struct rail *rail);

/*
 * Binds and enables registration->fid, fills in the rest, and leaves the region to the binding. A
 * failure closes it. After bound_regions_close this binds nothing and succeeds, as no post can
 * follow.
 */
int binding_open(struct registration *registration, struct bound_regions *bound_regions,
		 struct rail *rail);

/* The struct bound_regions may have been closed, but must still exist. */
int binding_close(struct binding *binding, struct rail *rail);

#endif
