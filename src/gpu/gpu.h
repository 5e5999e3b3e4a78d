/*
 * The CUDA driver, opened at run time. Only gpu_free, gpu_copy and gpu_synchronize wait for a
 * kernel. Calls that can fail return NULL, or the name of the driver's error.
 */
#ifndef WEFT_GPU_GPU_H
#define WEFT_GPU_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Opens the driver, or says why there is no GPU. All else needs one success of this. */
const char *gpu_load(void);

/* The PCI address of a GPU that the process may use, in any case. False past the last one. */
bool gpu_pci_address(int ordinal, char *text, int size);

/* The time during which a thread is sure to have a context. */
struct gpu_scope {
	int device;    /* its ordinal */
	bool borrowed; /* a primary context was retained and pushed */
	int capture_mode;
};

enum { GPU_ANY = -1 };

/*
 * Keeps the thread's own context if it belongs to that GPU; otherwise borrows the GPU's primary
 * one (for GPU_ANY, the first GPU's). Until gpu_leave, calls do not disturb a graph capture.
 */
const char *gpu_enter(struct gpu_scope *scope, int ordinal);
void gpu_leave(struct gpu_scope *scope);

struct gpu_memory {
	int ordinal;
	uint64_t buffer_id; /* differs for each allocation that the process ever made */
};

/* Fails unless the address is device memory that stays in place. Needs no scope. */
const char *gpu_identify(const void *address, struct gpu_memory *memory);

/*
 * The buffer id of host memory that CUDA has page-locked. 0 for any other address, and while the
 * driver is not open. Needs no scope.
 */
uint64_t gpu_pinned_buffer_id(const void *address);

/* These need a scope. */
bool gpu_supports_dmabuf(const struct gpu_scope *scope);
const char *gpu_allocate(size_t size, void **address);
void gpu_free(void *address);

/* Exports the pages around a range, which starts at *offset. The caller closes *fd. */
const char *gpu_export_dmabuf(const void *address, size_t length, int *fd, uint64_t *offset);

/* The same, mapped through PCIe although the GPU has a link of its own to the CPU. */
const char *gpu_export_pcie_dmabuf(const void *address, size_t length, int *fd, uint64_t *offset);

/* Whether the driver lets the CPU map a dma-buf. */
bool gpu_maps_dmabufs(const struct gpu_scope *scope);

/* False only if the driver says that the GPU has no coherent link to the CPU. */
bool gpu_may_be_coherent(const struct gpu_scope *scope);

/* The least that cuMemCreate gives, which is how NCCL allocates its windows. */
struct gpu_granule {
	void *start;
	size_t size;
	unsigned long long handle;
};

/* These need a scope. Unlike gpu_free, they are safe while kernels run, as neither waits for one.
 */
const char *gpu_allocate_granule(const struct gpu_scope *scope, struct gpu_granule *granule);
void gpu_free_granule(const struct gpu_granule *granule);

/* The major version, which is 9 for Hopper; 0 if the driver does not say. */
int gpu_compute_capability(const struct gpu_scope *scope);

/*
 * These two need a scope, and are for programs that take NCCL's place, such as weft perf. The
 * plugin must not call them: they wait behind NCCL's kernel, which waits for the plugin.
 * A copy goes in either direction. It may return before the data is in the GPU.
 */
const char *gpu_copy(void *to, const void *from, size_t size);
const char *gpu_synchronize(void);

#endif
