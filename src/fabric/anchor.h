/*
 * The regions that are bound to one endpoint, where the provider asks for that (FI_MR_ENDPOINT).
 *
 * Such an endpoint cannot close before its regions, yet an abort must close it while handles still
 * hold some. So each region is closed by whichever comes first: its holder, or the anchor.
 */
#ifndef WEFT_FABRIC_ANCHOR_H
#define WEFT_FABRIC_ANCHOR_H

#include "base/list.h"
#include "fabric/registration.h"

struct fid_ep;

struct anchor {
	pthread_mutex_t lock;
	struct fid_ep *endpoint; /* NULL unless the anchor is open */
	struct list bindings;
};

/* Once the endpoint is enabled. */
void anchor_open(struct anchor *anchor, struct fid_ep *endpoint);

/* Closes every region that is bound. Accepts an anchor that is zeroed or closed. */
void anchor_close(struct anchor *anchor, struct rail *rail);

/*
 * Binds and enables registration->fid, fills in the rest, and leaves the region to the binding.
 * A failure closes it. A closed anchor binds nothing and succeeds, as no post can follow.
 */
int binding_open(struct registration *registration, struct anchor *anchor, struct rail *rail);

/* The anchor may have closed, but must still exist. */
int binding_close(struct binding *binding, struct rail *rail);

#endif
