/*
 * One post to libfabric, and the context that its completion returns.
 *
 * An operation has one owner at a time: its pool, the provider, or one of the lane's lists.
 */
#ifndef WEFT_TRANSPORT_LANE_OPERATION_H
#define WEFT_TRANSPORT_LANE_OPERATION_H

#include <rdma/fabric.h>

#include "base/list.h"

enum operation_kind {
	OPERATION_FREE,
	OPERATION_TRANSFER,          /* a write, a read or a tagged send, for a request */
	OPERATION_WRITE,             /* a transfer that lane/schedule.h counts as load */
	OPERATION_TAGGED_RECEIVE,    /* for a request */
	OPERATION_CONTROL_TX,        /* a control message on its way out */
	OPERATION_CONTROL_RX,        /* a buffer for one on its way in */
	OPERATION_IMMEDIATE_RECEIVE, /* for an immediate to use up */
	/* a write under failover; with no request, any transfer that was abandoned */
	OPERATION_STRIPE,
	OPERATION_RMA, /* a piece of a one-sided operation; rma/post.h has its body */
};

struct operation {
	struct fi_context2 context;
	struct list link;
	struct route *route;
	/* It is counted in request->operations. Most control messages have none. */
	struct request *request;
	union {
		uint64_t token; /* a control message's connection, which may be gone by now */
		struct stripe *stripe; /* of a write under failover */
	};
	uint32_t length; /* of the body, or of a write */
	uint8_t kind;
	union {
		/* a transfer: it was in flight at an error that named no operation */
		bool may_be_stuck;
		bool has_failed;  /* a one-sided read that failover has yet to repeat */
		bool is_diverted; /* a control message: a copy has gone on another path */
	};
	union {
		uint16_t weight; /* a transfer: how much it counts in route->operations */
		/* a control message or a one-sided read: the ticks that it has been out for */
		uint16_t age;
	};
	uint8_t sample; /* a write: the id that lane/rate.c knows its message by, or 0 */
	/* Only tx and rx buffers and pieces have a body. They lie in registered memory. */
	_Alignas(CACHE_LINE) char body[];
};

static inline bool operation_is_transfer(const struct operation *operation)
{
	return operation->kind == OPERATION_TRANSFER || operation->kind == OPERATION_WRITE ||
	       operation->kind == OPERATION_RMA;
}

#endif
