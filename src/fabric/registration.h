/* One range of memory, registered with one NIC. */
#ifndef WEFT_FABRIC_REGISTRATION_H
#define WEFT_FABRIC_REGISTRATION_H

#include "fabric/rail.h"

struct bound_regions;

enum access {
	ACCESS_SOURCE,    /* messages leave from it */
	ACCESS_TARGET,    /* messages arrive in it, and a flush reads it */
	ACCESS_STAGING,   /* weft's own buffers, which no peer may write */
	ACCESS_WINDOW,    /* puts and gets go from it and to it */
	ACCESS_KEEPALIVE, /* peers write their keepalives to it */
};

enum { HOST_MEMORY = -1, NO_DMABUF = -1 };

struct memory_range {
	void *start;
	size_t length;
	enum access access;
	int gpu; /* its ordinal, or HOST_MEMORY */
	int dmabuf;
	uint64_t dmabuf_offset; /* of start */
	struct bound_regions *
		bound_regions; /* of the endpoint that will use it, if the provider binds regions */
};

struct registration {
	void *descriptor;
	uint64_t key;
	/* At most one of these is set. */
	struct fid_mr *fid;
	struct binding *binding;
};

/* On an acquired rail. The dma-buf's descriptor is neither kept nor closed. */
int registration_open(struct registration *registration, struct rail *rail,
		      const struct memory_range *range);

/* Registers the range as a lane would, on an acquired rail, and leaves nothing of that. */
int registration_try(struct rail *rail, struct memory_range range);

/* Accepts one that is zeroed or closed. After an error, the NIC may still reach the memory. */
int registration_close(struct registration *registration, struct rail *rail);

#endif
