/* Takes the place of cuda.c in a build without CUDA's headers. */
#include "gpu/gpu.h"

static const char absent[] = "weft was built without CUDA";

const char *gpu_load(void)
{
	return absent;
}

bool gpu_pci_address(int ordinal, char *text, int size)
{
	return false;
}

const char *gpu_enter(struct gpu_scope *scope, int ordinal)
{
	return absent;
}

void gpu_leave(struct gpu_scope *scope)
{
}

const char *gpu_identify(const void *address, struct gpu_memory *memory)
{
	return absent;
}

uint64_t gpu_pinned_buffer_id(const void *address)
{
	return 0;
}

bool gpu_supports_dmabuf(const struct gpu_scope *scope)
{
	return false;
}

const char *gpu_allocate(size_t size, void **address)
{
	return absent;
}

void gpu_free(void *address)
{
}

const char *gpu_export_dmabuf(const void *address, size_t length, int *fd, uint64_t *offset)
{
	return absent;
}

const char *gpu_export_pcie_dmabuf(const void *address, size_t length, int *fd, uint64_t *offset)
{
	return absent;
}

bool gpu_maps_dmabufs(const struct gpu_scope *scope)
{
	return false;
}

bool gpu_may_be_coherent(const struct gpu_scope *scope)
{
	return false;
}

const char *gpu_allocate_granule(const struct gpu_scope *scope, struct gpu_granule *granule)
{
	return absent;
}

void gpu_free_granule(const struct gpu_granule *granule)
{
}

int gpu_compute_capability(const struct gpu_scope *scope)
{
	return 0;
}

const char *gpu_copy(void *to, const void *from, size_t size)
{
	return absent;
}

const char *gpu_synchronize(void)
{
	return absent;
}
