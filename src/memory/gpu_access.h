/* The ways in which a NIC can be given GPU memory. */
#ifndef WEFT_MEMORY_GPU_ACCESS_H
#define WEFT_MEMORY_GPU_ACCESS_H

#include "fabric/registration.h"
#include "gpu/gpu.h"

struct gpu_access {
	bool by_dmabuf;
	bool by_pointer;    /* through a peer-memory module, or the provider's own export */
	const char *reason; /* if neither works */
};

static inline bool gpu_access_works(struct gpu_access access)
{
	return access.by_dmabuf || access.by_pointer;
}

/* Tries each way on an acquired rail, with a small allocation. Nothing of it remains. */
struct gpu_access gpu_access_probe(struct rail *rail, const struct gpu_scope *scope,
				   bool try_dmabuf);

/* Gives the range a dma-buf, which the caller closes. Returns NULL, or what went wrong. */
const char *gpu_access_export(struct memory_range *range);

#endif
