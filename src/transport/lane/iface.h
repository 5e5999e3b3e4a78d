/*
 * An iface is a lane's share of one rail: its endpoints there, their completion queue, and its
 * registered buffers.
 */
#ifndef WEFT_TRANSPORT_LANE_IFACE_H
#define WEFT_TRANSPORT_LANE_IFACE_H

#include "base/pool.h"
#include "fabric/post.h"
#include "memory/stale_keys.h"
#include "transport/lane/failure.h"
#include "transport/lane/operation.h"
#include "transport/lane/route.h"
#include "transport/lane/write_endpoint.h"

/* Events since the iface was opened. */
struct iface_counts {
	uint64_t errors;    /* operations that failed */
	uint64_t retries;   /* posts that were refused, or found the peer not ready */
	uint64_t failovers; /* paths that went down */
	uint64_t rejoins;   /* paths that came back */
	uint64_t fences;
	uint64_t replays; /* stripes that went out here, and had to be sent again */
};

struct iface {
	struct queue queue;
	struct rail *rail;
	uint8_t rail_bit;      /* its bit in a mask of the lane's rails */
	struct tally received; /* payload */
	struct endpoint control;
	struct endpoint *data; /* &bulk; in the tagged protocol, &control */
	struct endpoint bulk;
	struct route self;                          /* from the data endpoint to itself */
	struct route inbound_control, inbound_data; /* what receives are posted on */

	char *slab; /* holds all that follows */
	size_t slab_size;
	struct registration slab_registration;
	struct pool tx_buffers, rx_buffers, immediate_receives;
	char *scratch; /* a cache line that nobody reads */
	/*
	 * Where peers write keepalives. It has a key of its own, since the slab's must stay secret.
	 */
	char *keepalive_area;
	struct registration keepalive_registration;

	uint32_t control_depth, data_depth; /* sends that the provider has room for */
	uint32_t max_immediates; /* how many fit in the queue beside all other completions */
	uint32_t eager_grants;   /* how many more connections may each keep one rx buffer */
	struct iface_counts counts;

	/* With failover. */
	struct write_endpoint write_endpoint;
	struct failure failure; /* if set, the lane goes on without this iface */
	bool holds_rail;
};

/* Why an iface could not be opened: what it lacks, and the error. `error` is 0 on success. */
struct iface_error {
	const char *what;
	int error;
};

/* Posts no receives yet. After a failure the iface has no endpoints, and must still be closed. */
struct iface_error iface_open(struct iface *iface, struct rail *rail,
			      enum traffic_class traffic_class, struct stale_keys *stale_keys,
			      bool with_write_endpoint);

/* Logs why it could not be opened, with the fix. */
void iface_explain(const struct iface *iface, struct iface_error failed);

/* Where peers write to. */
static inline const uint8_t *iface_data_address(const struct iface *iface)
{
	return iface->write_endpoint.rail ? iface->write_endpoint.address : iface->data->address;
}

/* Afterwards the provider owns no operation, and no peer reaches memory through this iface. */
void iface_close_endpoints(struct iface *iface);

/* Frees the rest. Accepts an iface that is zeroed. */
void iface_close(struct iface *iface);

static inline struct local_buffer iface_buffer(const struct iface *iface, void *bytes,
					       size_t length)
{
	return (struct local_buffer){ { bytes, length }, iface->slab_registration.descriptor };
}

/* Names bytes of the slab as the source of a read through `self`. */
static inline struct remote_buffer iface_remote_buffer(const struct iface *iface, const char *bytes)
{
	uintptr_t base = iface->rail->provider->uses_offsets ? (uintptr_t)iface->slab : 0;

	return (struct remote_buffer){ iface->self.address, (uintptr_t)bytes - base,
				       iface->slab_registration.key };
}

#endif
