/*
 * With failover: the endpoint that takes a port's incoming writes and does nothing else. Closing it
 * is the fence. docs/failover.md has the protocol.
 */
#ifndef WEFT_TRANSPORT_TARGET_H
#define WEFT_TRANSPORT_TARGET_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/hash.h"
#include "fabric/endpoint.h"

enum target_state {
	TARGET_NONE,
	TARGET_OPEN,
	/* In these two, the queue and the endpoint belong to the thread. */
	TARGET_CLOSING,
	TARGET_OPENING, /* the old one is closed */
	TARGET_RENEWED, /* the same, and a new one awaits target_adopt */
	TARGET_CLOSED,  /* the same, and no new one could be opened */
	TARGET_UNSAFE,  /* the old one may still take writes, for good */
};

struct target {
	_Atomic enum target_state state;
	struct queue queue;
	struct endpoint endpoint;
	uint32_t name;                /* these two are of the one that was open last */
	uint8_t address[MAX_ADDRESS]; /* and belong to the lane's lock, as does all below */
	uint64_t since;               /* that its thread was started */
	struct rail *rail;
	struct endpoint_shape shape;
	uint32_t queue_size;
	pthread_t thread;
	bool has_thread;
};

static inline uint32_t target_name(const uint8_t *address, size_t size)
{
	return hash_bytes(address, size);
}

/* Returns 0 or a fabric error. */
int target_open(struct target *target, struct rail *rail, const struct endpoint_shape *shape,
		uint32_t queue_size);

/* Closes an open one, and opens another. A sick NIC can block that, so a thread does it. */
void target_renew(struct target *target, uint64_t now);

/* Takes a renewed one into use. It has no receives posted. */
void target_adopt(struct target *target);

/* Waits for its thread. Accepts a target that is zeroed or closed. */
void target_close(struct target *target);

#endif
