/* What kind of host a process simulates. weft discovers it once, so it holds for the process. */
#ifndef SIMULATION_PERSONALITY_H
#define SIMULATION_PERSONALITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum family {
	EFA_DIRECT,
	EFA_DIRECT_WITH_RECEIVES, /* an immediate takes a posted receive */
	EFA_WRITE,
	EFA_TAGGED,
	TCP_WRITE,
	TCP_TAGGED,
	VERBS,
	FAMILIES
};

/* Which key a NIC gives to a new region. */
enum keys { KEYS_FRESH, KEYS_LAST_FREED, KEYS_ANY_FREED };

enum { DEVICES = 2, MAX_NICS = 16 };

struct personality {
	enum family family;
	const char *provider, *fabric;
	const char *protocol; /* WEFT_PROTOCOL */
	uint32_t version;     /* of libfabric */
	int rails[DEVICES];
	size_t immediate_bytes, max_transfer, max_send;
	size_t queue_depth, max_completions;
	bool is_efa, is_direct, is_tcp;
	bool has_gpu;
	bool fails_over; /* WEFT_FAILOVER */
	enum keys keys;
	unsigned int endpoints; /* that each NIC has; 0 for no limit */
	unsigned int peer_timeout, max_lanes, eager_max, stripe_min;
};

extern struct personality personality;

/* Roomy queues, two rails on each device and weft's defaults, but for small stripes and eager
 * messages. */
void personality_set(enum family family);

/* Any family, with any limits and settings. */
void personality_draw(uint64_t seed);

/* The same for efa-direct with failover, on at least two rails. */
void personality_draw_failover(uint64_t seed);

/* Either of those two, for a family that offers one-sided operations. */
void personality_draw_for_groups(uint64_t seed, bool fails_over);

static inline int personality_paths(int device, int other_device)
{
	int ours = personality.rails[device], theirs = personality.rails[other_device];

	return ours > theirs ? ours : theirs;
}

/* The device's end of a path. */
static inline int personality_nic(int device, int path)
{
	return (device ? personality.rails[0] : 0) + path % personality.rails[device];
}

/* Puts its settings in the environment. */
void personality_publish(void);
void personality_print(void);

#endif
