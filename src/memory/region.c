#include "memory/region.h"

#include <stdlib.h>

#include "base/log.h"
#include "gpu/gpu.h"
#include "memory/register.h"

void region_cache_init(struct region_cache *cache, struct rail *const *rails, int rail_count,
		       struct gpu_access gpu_access)
{
	*cache = (struct region_cache){
		.rails = rails,
		.rail_count = rail_count,
		.gpu_access = gpu_access,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	stale_keys_init(&cache->stale_keys);
}

static uint64_t key_of(const void *start, size_t length, uint64_t owner)
{
	return (uintptr_t)start + 31 * length + owner;
}

static void hide(struct region *region)
{
	struct hash_table *regions = &region->cache->regions;

	if (!region->findable)
		return;
	region->findable = false;
	hash_remove(regions, &region->node);
	if (!regions->count)
		hash_destroy(regions);
}

/* The address may have been freed while registered, and allocated again. */
static struct region *share(struct region_cache *cache, const struct region_request *request,
			    uint64_t buffer_id, uint64_t owner)
{
	uint64_t key = key_of(request->start, request->length, owner);

	for (struct hash_node *node = NULL; (node = hash_find(&cache->regions, key, node));) {
		struct region *region = owner_of(node, struct region, node);

		if (region->start != request->start || region->length != request->length ||
		    region->access != request->access || region->on_gpu != request->on_gpu ||
		    region->bound_regions != request->bound_regions ||
		    region->buffer_id != buffer_id || region->owner != owner ||
		    (region->is_watched && !watch_is_intact(&region->watch)))
			continue;
		region->references++;
		return region;
	}
	return NULL;
}

/*
 * Sharing needs a watch on the memory, or its CUDA buffer id. cxi has a cache and a watch of its
 * own, and would pin pages anew for each message if another userfaultfd had taken them.
 */
static bool may_be_shared(const struct region_cache *cache, const struct region_request *request)
{
	return request->on_gpu || !cache->rails[0]->provider->is_cxi;
}

static enum status create(struct region_cache *cache, const struct region_request *request,
			  const struct gpu_memory *memory, uint64_t owner, struct region **created)
{
	struct region *region =
		calloc(1, sizeof(*region) + (size_t)cache->rail_count * sizeof(region->on_rail[0]));

	if (!region) {
		log_warn("cannot register memory: out of memory.");
		return STATUS_SYSTEM;
	}
	*region = (struct region){
		.start = request->start,
		.length = request->length,
		.remote_bias =
			cache->rails[0]->provider->uses_offsets ? -(uintptr_t)request->start : 0,
		.on_gpu = request->on_gpu,
		.cache = cache,
		.access = request->access,
		.bound_regions = request->bound_regions,
		.buffer_id = memory->buffer_id,
		.owner = owner,
		.references = 1,
		.findable = may_be_shared(cache, request),
	};

	if (!request->on_gpu && region->findable) {
		region->is_watched = watch_begin(&region->watch, region->start, region->length);
		region->findable = region->is_watched || region->buffer_id;
	}

	enum status status = register_region(region, request, memory->ordinal);

	if (status) {
		watch_end(&region->watch);
		free(region);
		return status;
	}
	if (region->findable) {
		/* Another thread may have registered the range meanwhile. Both are sound. */
		pthread_mutex_lock(&cache->lock);
		hash_insert(&cache->regions, &region->node,
			    key_of(region->start, region->length, owner));
		pthread_mutex_unlock(&cache->lock);
	}
	cache->registered_bytes += region->length;
	*created = region;
	return STATUS_OK;
}

static enum status identify(const struct region_cache *cache, const struct region_request *request,
			    struct gpu_memory *memory)
{
	if (!gpu_access_works(cache->gpu_access)) {
		log_warn("cannot register GPU memory on %s, which offers only host memory: %s.",
			 cache->rails[0]->name, cache->gpu_access.reason);
		return STATUS_ARGUMENT;
	}

	const char *problem = gpu_identify(request->start, memory);

	if (problem) {
		log_warn("cannot register %p as GPU memory: %s. Fix: allocate it with ncclMemAlloc "
			 "or cudaMalloc.",
			 request->start, problem);
		return STATUS_ARGUMENT;
	}

	/* A range may span several mappings. If rounded up to a page, it may end in none. */
	struct gpu_memory end;

	if (!gpu_identify((char *)request->start + request->length - 1, &end))
		memory->buffer_id += (end.buffer_id - memory->buffer_id) << 32;
	return STATUS_OK;
}

/* NCCL registers one page-locked buffer for many peers. 0 unless the range lies within one. */
static uint64_t pinned_buffer_id(const struct region_request *request)
{
	uint64_t id = gpu_pinned_buffer_id(request->start);

	return id && id == gpu_pinned_buffer_id((char *)request->start + request->length - 1) ? id
											      : 0;
}

enum status region_acquire(struct region_cache *cache, const struct region_request *request,
			   uint64_t owner, struct region **region)
{
	struct gpu_memory memory = { .ordinal = HOST_MEMORY };
	enum status status = request->on_gpu ? identify(cache, request, &memory) : STATUS_OK;

	if (status)
		return status;
	if (!request->on_gpu)
		memory.buffer_id = pinned_buffer_id(request);
	pthread_mutex_lock(&cache->lock);
	*region = share(cache, request, memory.buffer_id, owner);
	pthread_mutex_unlock(&cache->lock);
	return *region ? STATUS_OK : create(cache, request, &memory, owner, region);
}

bool region_release(struct region *region)
{
	struct region_cache *cache = region->cache;

	pthread_mutex_lock(&cache->lock);

	bool last = --region->references == 0;

	if (last)
		hide(region);
	pthread_mutex_unlock(&cache->lock);
	if (!last)
		return true;

	bool is_safe = deregister_region(region);

	cache->registered_bytes -= region->length;
	watch_end(&region->watch);
	free(region);
	return is_safe;
}

void region_abandon(struct region *region)
{
	pthread_mutex_lock(&region->cache->lock);
	hide(region);
	watch_end(&region->watch);
	pthread_mutex_unlock(&region->cache->lock);
}

void region_mark_exposed(struct region *region)
{
	pthread_mutex_lock(&region->cache->lock);
	region->exposed = true;
	hide(region);
	pthread_mutex_unlock(&region->cache->lock);
}
