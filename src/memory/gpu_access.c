#include "memory/gpu_access.h"

#include <unistd.h>

#include "base/macros.h"

/* Two GPU pages, so that one whole aligned page lies inside. */
enum { PROBE_PAGE = 64 << 10, PROBE_SIZE = 2 * PROBE_PAGE };

const char *gpu_access_export(struct memory_range *range)
{
	struct gpu_scope scope;
	const char *problem = gpu_enter(&scope, range->gpu);

	if (problem)
		return problem;
	problem = gpu_export_dmabuf(range->start, range->length, &range->dmabuf,
				    &range->dmabuf_offset);
	gpu_leave(&scope);
	return problem;
}

static bool registers(struct rail *rail, const struct memory_range *range)
{
	struct registration registration;

	if (registration_open(&registration, rail, range))
		return false;
	registration_close(&registration, rail);
	return true;
}

static bool registers_by_dmabuf(struct rail *rail, struct memory_range range)
{
	if (gpu_access_export(&range))
		return false;

	bool works = registers(rail, &range);

	close(range.dmabuf); /* Left open, it would pin the allocation for the life of the process.
			      */
	return works;
}

struct gpu_access gpu_access_probe(struct rail *rail, const struct gpu_scope *scope,
				   bool try_dmabuf)
{
	struct gpu_access access = { 0 };
	void *allocation;

	if (!rail->provider->reaches_gpu) {
		access.obstacle =
			rail->provider->is_software
				? "tcp has no GPUDirect"
				: "libfabric was built without CUDA, or found no GPUDirect";
		return access;
	}
	access.obstacle = gpu_allocate(PROBE_SIZE, &allocation);
	if (access.obstacle)
		return access;

	struct memory_range range = {
		.start = (void *)ROUND_UP((uintptr_t)allocation, PROBE_PAGE),
		.length = PROBE_PAGE,
		.access = ACCESS_TARGET,
		.gpu = scope->device,
		.dmabuf = NO_DMABUF,
	};

	access.by_dmabuf = try_dmabuf && rail->provider->takes_dmabuf &&
			   gpu_supports_dmabuf(scope) && registers_by_dmabuf(rail, range);
	access.by_pointer = registers(rail, &range);
	gpu_free(allocation);
	if (!gpu_access_works(access))
		access.obstacle = "the NIC takes GPU memory neither by dma-buf nor as peer memory";
	return access;
}
