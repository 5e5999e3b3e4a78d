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
	uint64_t slowdowns; /* paths that were found to be slow */
	uint64_t fences;
	uint64_t puts, gets, signals; /* each on the rail that it began on */
	uint64_t replays;             /* stripes that went out here, and had to be sent again */
};

struct iface {
	struct queue queue;
	struct rail *rail;
	uint8_t rail_bit;      /* its bit in a mask of the lane's rails */
	uint64_t queued_bytes; /* of the writes that lane/schedule.h counts */
	struct tally received; /* payload */
	struct endpoint control;
	struct endpoint *data; /* &bulk; in the tagged protocol, &control */
	struct endpoint bulk;
	struct route self;                          /* from the data endpoint to itself */
	struct route loopback;                      /* from there to where peers write */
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
	/* The rx buffers that eager messages may hold, and how many of them no connection has. */
	int32_t max_eager_grants, eager_grants;
	struct iface_counts counts;

	/* With failover. */
	struct write_endpoint write_endpoint;
	char *spare; /* in the slab: room for an eager message that another NIC took */
	const struct request *spare_holder;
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

/* Points `loopback` at that address. After an error it has none. */
int iface_open_loopback(struct iface *iface);

/* Afterwards the provider owns no operation, and no peer reaches memory through this iface. */
void iface_close_endpoints(struct iface *iface);

/* Frees the rest. Accepts an iface that is zeroed. */
void iface_close(struct iface *iface);

static inline struct local_buffer iface_buffer(const struct iface *iface, void *bytes,
					       size_t length)
{
	return (struct local_buffer){ { bytes, length }, iface->slab_registration.descriptor };
}

#endif
