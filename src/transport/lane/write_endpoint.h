/*
 * With failover: the endpoint that takes an iface's incoming writes and does nothing else. Closing
 * it is the fence that keeps a late write from landing. docs/failover-protocol.md has the protocol.
 */
#ifndef WEFT_TRANSPORT_LANE_WRITE_ENDPOINT_H
#define WEFT_TRANSPORT_LANE_WRITE_ENDPOINT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/hash.h"
#include "fabric/endpoint.h"

enum write_endpoint_state {
	WRITE_ENDPOINT_NONE,
	WRITE_ENDPOINT_OPEN,
	/* In these two, the queue and the endpoint belong to the thread. */
	WRITE_ENDPOINT_CLOSING,
	WRITE_ENDPOINT_OPENING, /* the old one is closed */
	/* the old one is closed, and a new one awaits write_endpoint_adopt */
	WRITE_ENDPOINT_RENEWED,
	WRITE_ENDPOINT_CLOSED, /* the old one is closed, and no new one could be opened */
	WRITE_ENDPOINT_UNSAFE, /* the old one may still take writes, for good */
};

struct write_endpoint {
	_Atomic enum write_endpoint_state state;
	struct queue queue;
	struct endpoint endpoint;
	/* The rest belongs to the lane's lock. Name and address are those that were open last. */
	uint32_t name;
	uint8_t address[MAX_ADDRESS];
	uint64_t since; /* when its thread was started */
	struct rail *rail;
	struct endpoint_attributes attributes;
	uint32_t queue_size;
	pthread_t thread;
	bool has_thread;
};

static inline uint32_t write_endpoint_name(const uint8_t *address, size_t size)
{
	return hash_bytes(address, size);
}

/* Returns 0 or a fabric error. */
int write_endpoint_open(struct write_endpoint *inbound, struct rail *rail,
			const struct endpoint_attributes *attributes, uint32_t queue_size);

/* Closes an open one, and opens another. A sick NIC can block that, so a thread does it. */
void write_endpoint_renew(struct write_endpoint *inbound, uint64_t now);

/* Takes a renewed one into use. It has no receives posted. */
void write_endpoint_adopt(struct write_endpoint *inbound);

/* Waits for its thread. Accepts a write endpoint that is zeroed or closed. */
void write_endpoint_close(struct write_endpoint *inbound);

#endif
