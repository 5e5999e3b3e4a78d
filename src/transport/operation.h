/*
 * One post to libfabric, and the context that its completion returns.
 *
 * An operation has one owner at a time: its pool, the provider, or one of the lane's lists.
 */
#ifndef WEFT_TRANSPORT_OPERATION_H
#define WEFT_TRANSPORT_OPERATION_H

#include <rdma/fabric.h>

#include "base/list.h"

enum operation_kind {
	OPERATION_FREE,
	OPERATION_TRANSFER,       /* a write, a read or a tagged send, for a request */
	OPERATION_TAGGED_RECEIVE, /* for a request */
	OPERATION_PACKET,         /* a control message on its way out */
	OPERATION_INBOX,          /* a buffer for one on its way in */
	OPERATION_SPARE_RECEIVE,  /* for an immediate to use up */
	OPERATION_STRIPE, /* a write of a flight; or, without a request, any abandoned transfer */
};

struct operation {
	struct fi_context2 context;
	struct list link;
	struct route *route;
	struct request *request; /* counted in request->operations; may be NULL for a packet */
	uint64_t token; /* of a packet: its connection, which may be gone; of a stripe: its index */
	uint32_t length; /* of the body */
	uint8_t kind;
	union {
		bool suspect;     /* a transfer, in flight at an error that named no operation */
		bool is_diverted; /* a packet, whose copy has gone another way */
	};
	union {
		uint16_t weight; /* of a transfer, in route->operations */
		uint16_t age;    /* of a packet, in rounds of the watch */
	};
	/* Only packets and inboxes have one. They lie in registered memory. */
	_Alignas(CACHE_LINE) char body[];
};

#endif
