/* What the transport knows of one of NCCL's communicators. */
#ifndef WEFT_TRANSPORT_CONN_COMMUNICATOR_H
#define WEFT_TRANSPORT_CONN_COMMUNICATOR_H

#include "fabric/endpoint.h"
#include "wire/job_settings.h"
#include <stdint.h>

/* A communicator's connections share a lane, and fail together when it is aborted. */
struct communicator {
	uint64_t id;      /* not 0 */
	uint64_t nccl_id; /* the same on all its ranks; 0 before interface v11 */
	uint64_t thread;  /* the caller, by an id that is never used again; or 0 */
	enum traffic_class traffic_class;
	bool ends_explicitly; /* its lanes stay open until communicator_end */
	bool has_ended;       /* NCCL has finalized it, and yet goes on using it */
	bool drops_errors;    /* its NCCL may take a failed transfer for a finished one */
	bool exact_sizes;     /* a send must learn how much its receive took */
	struct job_settings job_settings;
};

#endif
