/* GPU buffers, through the CUDA driver. Calls return 0, or -1 once they have complained. */
#ifndef WEFT_CLI_PERF_CUDA_MEMORY_H
#define WEFT_CLI_PERF_CUDA_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

struct cuda_traits {
	bool exports_dmabuf;
	bool older_than_hopper;
};

/* Whether there is a driver with a GPU. Never complains. */
bool cuda_memory_is_available(void);

/* Makes the GPU's primary context current, as on NCCL's threads. Precedes the calls below. */
int cuda_memory_open(int gpu, struct cuda_traits *traits);

int cuda_memory_allocate(size_t size, void **memory);
void cuda_memory_free(void *memory);

/* Copies in either direction. On return a NIC sees the result. */
int cuda_memory_copy(void *to, const void *from, size_t size);

/* The range is whole host pages. The caller closes the descriptor. */
int cuda_memory_export(void *memory, size_t size, int *fd);

#endif
