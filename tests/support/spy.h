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
	SPY_LIVE_OBJECTS, /* fabrics, domains, endpoints and regions */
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

int64_t spy_get(enum spy_value value);
void spy_refuse(enum spy_refusal refusals);
void spy_watch(const void *data, size_t size);

/* Makes the provider report this largest message. Call it before the plugin's init. */
void spy_limit_messages(size_t size);

#endif
