/*
 * A layer between the plugin and libfabric. The test program defines fi_getinfo and fi_fabric,
 * and from there replaces entries in the tables of the objects that the plugin opens.
 */
#ifndef SUPPORT_SPY_H
#define SUPPORT_SPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum spy_value {
	SPY_LIVE_OBJECTS, /* fabrics, domains, completion queues, endpoints and regions */
	SPY_LIVE_REGIONS,
	SPY_REGISTRATIONS,
	SPY_DMABUF_REGISTRATIONS,
	SPY_LOW_LATENCY_ENDPOINTS,
	SPY_BULK_ENDPOINTS,
	SPY_SCAVENGER_ENDPOINTS,
	SPY_READS,
	SPY_LAST_READ_ADDRESS,
	SPY_REFUSALS,
	/* Pieces are the sends and writes that were posted from the watched range. */
	SPY_PIECES,
	SPY_PIECES_OFF_128, /* those that start at no multiple of 128 bytes into it */
	SPY_OVERSIZED_POSTS,
	SPY_PADDED_SENDS, /* tagged ones with an immediate */
	SPY_VALUES
};

enum spy_refusal {
	SPY_REFUSE_NOTHING = 0,
	SPY_REFUSE_SENDS = 1 << 0, /* posts get -FI_EAGAIN */
	SPY_REFUSE_WRITES = 1 << 1,
	SPY_REFUSE_READS = 1 << 2,
	SPY_REFUSE_POSTS = SPY_REFUSE_SENDS | SPY_REFUSE_WRITES | SPY_REFUSE_READS,
	SPY_REFUSE_DMABUF = 1 << 3, /* registrations get -FI_EOPNOTSUPP */
};

enum spy_call_kind {
	CALL_OPEN, /* a domain, a completion queue or an endpoint */
	CALL_CLOSE,
	CALL_REGISTER,
	CALL_SEND,
	CALL_TAGGED_SEND,
	CALL_WRITE,
	CALL_READ,
	CALL_RECEIVE,
	CALL_TAGGED_RECEIVE,
	CALL_POLL,
};

struct spy_call {
	enum spy_call_kind kind;
	/* Of a send, its first part; of a write, its fi_msg_rma; of a registration, its fi_mr_attr.
	 */
	const void *data;
};

/*
 * Sees each such call first, on the caller's thread. A result other than 0 goes to the plugin in
 * place of the call, except that a close is made all the same. NULL ends the interception.
 */
typedef int spy_interceptor(struct spy_call call);
void spy_intercept(spy_interceptor *interceptor);

int64_t spy_get(enum spy_value value);
void spy_refuse(enum spy_refusal refusals);
void spy_watch(const void *data, size_t size);

/* Makes the provider report this largest message. Call it before the plugin's init. */
void spy_limit_messages(size_t size);

#endif
