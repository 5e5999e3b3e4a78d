/* A lane's share of one rail: its endpoints, their queue, and registered buffers. */
#ifndef WEFT_TRANSPORT_PORT_H
#define WEFT_TRANSPORT_PORT_H

#include "base/pool.h"
#include "fabric/post.h"
#include "memory/stale_keys.h"
#include "transport/failure.h"
#include "transport/operation.h"
#include "transport/route.h"
#include "transport/target.h"

/* Events since the port was opened. */
struct port_counts {
	uint64_t errors;    /* operations that failed */
	uint64_t retries;   /* posts that were refused, or found the peer not ready */
	uint64_t failovers; /* paths that went down */
	uint64_t rejoins;   /* and came back */
	uint64_t fences;
	uint64_t replays; /* stripes that went out here, and had to be sent again */
};

struct port {
	struct queue queue;
	struct rail *rail;
	uint8_t rail_bit;      /* its place in a lane, in a mask of rails */
	struct tally received; /* payload */
	struct endpoint control;
	struct endpoint *data; /* &bulk; in the tagged protocol, &control */
	struct endpoint bulk;
	struct route self;                          /* from the data endpoint to itself */
	struct route inbound_control, inbound_data; /* what receives are posted on */

	char *slab; /* holds all that follows */
	size_t slab_size;
	struct registration slab_registration;
	struct pool packets, inboxes, spare_receives;
	char *scratch; /* a cache line that nobody reads */
	/* Another, for peers' probes. It has a key of its own, as the slab's must stay secret. */
	char *probed;
	struct registration probed_registration;

	uint32_t control_depth, data_depth; /* sends that the provider has room for */
	uint32_t max_immediates;            /* that can wait in the queue, beside all else */
	uint32_t eager_grants; /* left to give; each lets a connection keep one inbox */
	struct port_counts counts;

	/* With failover. */
	struct target target;
	struct failure failure; /* the lane goes on without it */
	bool holds_rail;
};

/* What a port could not get. `error` is 0 if there is none. */
struct port_obstacle {
	const char *what;
	int error;
};

/* Posts no receives yet. After a failure it has no endpoints, and is still to be closed. */
struct port_obstacle port_open(struct port *port, struct rail *rail,
			       enum traffic_class traffic_class, struct stale_keys *stale_keys,
			       bool with_target);

/* Logs it, with the fix. */
void port_explain(const struct port *port, struct port_obstacle obstacle);

/* Where peers write to. */
static inline const uint8_t *port_data_address(const struct port *port)
{
	return port->target.rail ? port->target.address : port->data->address;
}

/* Afterwards the provider owns no operation, and no peer reaches memory through this port. */
void port_close_endpoints(struct port *port);

/* Frees the rest. Accepts a port that is zeroed. */
void port_close(struct port *port);

static inline struct local_buffer port_buffer(const struct port *port, void *bytes, size_t length)
{
	return (struct local_buffer){ { bytes, length }, port->slab_registration.descriptor };
}

/* Bytes of the slab, as a read through `self` names them. */
static inline struct remote_buffer port_remote_buffer(const struct port *port, const char *bytes)
{
	uintptr_t base = port->rail->provider->uses_offsets ? (uintptr_t)port->slab : 0;

	return (struct remote_buffer){ port->self.address, (uintptr_t)bytes - base,
				       port->slab_registration.key };
}

#endif
