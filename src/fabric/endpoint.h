/* An endpoint with its address vector. The caller serialises all use. */
#ifndef WEFT_FABRIC_ENDPOINT_H
#define WEFT_FABRIC_ENDPOINT_H

#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include "base/bounds.h"
#include "base/tally.h"
#include "fabric/bound_regions.h"
#include "fabric/queue.h"

enum traffic_class { TRAFFIC_DEFAULT, TRAFFIC_LOW_LATENCY, TRAFFIC_BULK, TRAFFIC_SCAVENGER };

struct endpoint_attributes {
	uint32_t sends, receives; /* queue depths */
	enum traffic_class traffic_class;
	bool reports_not_ready; /* a send fails instead of waiting for the peer's receive */
};

/* Linked up once, so that a post fills in only what differs. An endpoint therefore never moves. */
struct write_message {
	struct fi_msg_rma message;
	struct iovec source;
	void *descriptor;
	struct fi_rma_iov target;
};

struct endpoint {
	struct fid_ep *fid;
	struct fid_av *addresses;
	uint32_t sends, max_sends; /* in the send queue; its user keeps the count */
	struct tally sent;         /* payload; its user keeps this count too */
	uint64_t immediate_mask;   /* the bits that an immediate has */
	uint64_t arrival_flags;    /* where success would otherwise mean "handed to a socket" */
	uint64_t immediate_flags;  /* those, and all others of a write with an immediate */
	struct write_message write;
	bool pads_tagged_sends;
	uint8_t address_size;
	uint8_t address[MAX_ADDRESS];
	struct bound_regions bound_regions; /* open only if the provider binds regions */
};

/* Lowers the depths to what the NIC has. */
void endpoint_fit_attributes(const struct rail *rail, struct endpoint_attributes *attributes);

/* The first half of endpoint_open: enough to ask about options. */
int endpoint_create(struct endpoint *endpoint, struct rail *rail,
		    const struct endpoint_attributes *attributes);

int endpoint_open(struct endpoint *endpoint, struct rail *rail, struct queue *queue,
		  const struct endpoint_attributes *attributes);

/* Operations in flight never complete. Accepts an endpoint that is zeroed or closed. */
void endpoint_close(struct endpoint *endpoint, struct rail *rail);

/* The address has the size of the endpoint's own, and stays until the endpoint closes. */
int endpoint_add_address(struct endpoint *endpoint, const uint8_t *address, fi_addr_t *number);

#endif
