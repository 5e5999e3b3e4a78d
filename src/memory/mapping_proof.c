#include "memory/mapping_proof.h"

#include <string.h>

#include "base/random.h"
#include "fabric/errors.h"
#include "fabric/read_back.h"
#include "memory/cpu_view.h"

/* The words lie on both sides of a boundary of GPU pages, away from the mapping's start. */
enum { WORDS = 8, WORDS_AT = (64 << 10) - WORDS / 2 * sizeof(uint64_t) };

/* No communicator has this number, so the region is not shared. */
#define PROOF_OWNER UINT64_MAX

/* Not on the stack: a NIC that has hung, and cannot be closed, might write to it much later. */
static uint64_t words_read[WORDS];

static void store_words(char *bytes, const uint64_t words[WORDS])
{
	volatile uint64_t *mapped = (volatile uint64_t *)(bytes + WORDS_AT);

	for (int i = 0; i < WORDS; i++)
		mapped[i] = words[i];
	cpu_view_flush_stores();
	/* The stores are only on their way. On PCIe, a load returns once they have arrived. */
	__sync_synchronize();
	cpu_view_load(bytes + WORDS_AT);
}

static int read_on_rail(const struct region *region, int index)
{
	struct region_cache *cache = region->cache;
	struct rail *rail = cache->rails[index];
	const struct memory_range range = { .start = words_read,
					    .length = sizeof(words_read),
					    .access = ACCESS_STAGING,
					    .gpu = HOST_MEMORY,
					    .dmabuf = NO_DMABUF };
	struct registration registration;
	int error = stale_keys_register(&cache->stale_keys, &registration, rail, &range);

	if (error)
		return error;

	struct local_buffer into = { { range.start, range.length }, registration.descriptor };

	error = rail_read_back(rail, into,
			       (uintptr_t)region->start + WORDS_AT + region->remote_bias,
			       region->on_rail[index].key);
	registration_close(&registration, rail);
	return error;
}

/* One NIC that has failed must not cost the device its mappings. */
static bool read_on_any_rail(const struct region *region, struct obstacle *obstacle)
{
	int error = -FI_ENODEV;

	for (int i = 0; i < region->cache->rail_count && error; i++)
		if (region_is_on_rail(region, i))
			error = read_on_rail(region, i);
	return !error || obstacle_set(obstacle, "no NIC can read the GPU to check the mapping: %s",
				      fabric_error_text(error));
}

static bool stores_arrive(struct region_cache *cache, const struct gpu_granule *granule,
			  char *bytes, struct obstacle *obstacle)
{
	const struct region_request request = { .start = granule->start,
						.length = granule->size,
						.access = ACCESS_TARGET,
						.on_gpu = true,
						.dmabuf = NO_DMABUF };
	struct region *region;
	uint64_t words[WORDS];

	if (region_acquire(cache, &request, PROOF_OWNER, &region))
		return obstacle_set(obstacle, "no NIC takes the memory, to check the mapping");
	for (int i = 0; i < WORDS; i++)
		words[i] = random_bits();
	store_words(bytes, words);

	bool was_read = read_on_any_rail(region, obstacle);

	region_release(region);
	return was_read && (!memcmp(words, words_read, sizeof(words)) ||
			    obstacle_set(obstacle, "stores to the mapping do not reach the GPU"));
}

bool mapping_is_proven(struct region_cache *cache, enum signal_way way,
		       const struct gpu_scope *scope, struct obstacle *obstacle)
{
	struct gpu_granule granule;
	const char *problem = gpu_allocate_granule(scope, &granule);

	if (problem)
		return obstacle_set(obstacle, "CUDA gives no memory to check the mapping: %s",
				    problem);

	const struct memory_range range = { .start = granule.start,
					    .length = granule.size,
					    .gpu = scope->device,
					    .dmabuf = NO_DMABUF };
	struct gpu_mapping mapping;
	char *bytes = gpu_mapping_open(&mapping, way, range, obstacle);
	bool is_proven = bytes && stores_arrive(cache, &granule, bytes, obstacle);

	if (bytes)
		gpu_mapping_close(&mapping);
	gpu_free_granule(&granule);
	return is_proven;
}
