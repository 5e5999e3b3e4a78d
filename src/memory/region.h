/*
 * A range registered on every rail of a device, and the cache that shares it between registrations.
 *
 * Only a request for the very same range and access shares a region. NCCL repeats whole ranges,
 * and a hit on part of one would keep the rest registered after NCCL has freed it. A region that is
 * bound to an endpoint is shared only by that endpoint's users.
 *
 * Two communicators never share one. An abort on a shared lane stops its peers' writes by closing
 * its regions, which it could not do if another communicator still needed them.
 */
#ifndef WEFT_MEMORY_REGION_H
#define WEFT_MEMORY_REGION_H

#include <pthread.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/list.h"
#include "fabric/registration.h"
#include "memory/gpu_access.h"
#include "memory/monitor.h"
#include "memory/stale_keys.h"

/* How signals reach the GPU's memory; cpu_view.c decides that once. */
struct signal_choice {
	enum signal_way way;   /* SIGNALS_AUTO until then */
	char passed_over[400]; /* a sentence for each better way */
};

struct region_cache {
	struct rail *const *rails;
	int rail_count;
	bool tolerates_dead_rails; /* a region then lacks their registrations */
	struct gpu_access gpu_access;
	struct signal_choice signals;
	struct stale_keys stale_keys;
	atomic_size_t registered_bytes; /* of all its regions, each counted once */

	pthread_mutex_t lock; /* never held across a call to the NIC */
	struct hash_table regions;
};

#define REGION_NO_KEY UINT64_MAX /* on a dead rail */

struct region {
	/* These belong to the cache's lock. */
	struct region_cache *cache;
	struct watch watch; /* of host memory */
	struct hash_node node;
	const struct bound_regions *bound_regions;
	uint64_t buffer_id; /* of GPU memory: of its first byte, mixed with that of its last */
	uint64_t owner;     /* the communicator that holds it */
	enum access access;
	unsigned int references;
	bool findable, is_watched;
	bool exposed;

	/* The rest never changes, and is all that a message needs. */
	bool on_gpu;
	char *start;
	size_t length;
	uint64_t remote_bias; /* added to an address, gives what a peer calls it */
	struct registration on_rail[];
};

struct region_request {
	void *start;
	size_t length; /* not 0 */
	enum access access;
	bool on_gpu;
	int dmabuf; /* NO_DMABUF, or a descriptor that stays the caller's */
	uint64_t dmabuf_offset;
	/* if the provider binds regions, and so there is one rail; else NULL */
	struct bound_regions *bound_regions;
};

void region_cache_init(struct region_cache *cache, struct rail *const *rails, int rail_count,
		       struct gpu_access gpu_access);

/* The caller keeps the rails acquired, and the monitor held, for as long as it holds the region. */
enum status region_acquire(struct region_cache *cache, const struct region_request *request,
			   uint64_t owner, struct region **region);

/*
 * The last release closes the registrations before it returns. False if that failed for an exposed
 * region, which a peer can then still write to.
 */
bool region_release(struct region *region);

/*
 * A peer may still write to it, so it is not shared again, and its keys are guarded once it closes.
 */
void region_mark_exposed(struct region *region);

/* For one that a provider still uses after NCCL has let go: it is neither shared nor watched. */
void region_abandon(struct region *region);

static inline bool region_is_on_rail(const struct region *region, int rail)
{
	return region->on_rail[rail].fid || region->on_rail[rail].binding;
}

static inline bool region_contains(const struct region *region, const void *data, size_t size)
{
	size_t offset = (uintptr_t)data - (uintptr_t)region->start;

	return offset <= region->length && size <= region->length - offset;
}

#endif
