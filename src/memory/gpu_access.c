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

static bool registers_by_dmabuf(struct rail *rail, struct memory_range range)
{
	if (gpu_access_export(&range))
		return false;

	bool works = !registration_try(rail, range);

	/* Left open, it would pin the allocation for the life of the process. */
	close(range.dmabuf);
	return works;
}

static const char *reason_in(const struct provider *provider)
{
	if (provider->is_software)
		return "tcp has no GPUDirect";
	if (provider->is_cxi)
		return "cxi needs a libfabric with CUDA and GDRCopy, and the gdrdrv kernel module";
	return "libfabric was built without CUDA, or found no GPUDirect";
}

struct gpu_access gpu_access_probe(struct rail *rail, const struct gpu_scope *scope,
				   bool try_dmabuf)
{
	struct gpu_access access = { 0 };
	void *allocation;

	if (!rail->provider->reaches_gpu) {
		access.reason = reason_in(rail->provider);
		return access;
	}
	access.reason = gpu_allocate(PROBE_SIZE, &allocation);
	if (access.reason)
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
	access.by_pointer = !registration_try(rail, range);
	gpu_free(allocation);
	if (!gpu_access_works(access))
		access.reason = "the NIC takes GPU memory neither by dma-buf nor as peer memory";
	return access;
}
