/* The CUDA stand-in that comes with the software EFA device. */
#ifndef SUPPORT_GPU_H
#define SUPPORT_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes GPU 0's context current, as NCCL does on its threads. Without the rig it does nothing. */
void gpu_enter(void);

void *gpu_alloc(size_t size);
void gpu_free(void *data);
void gpu_memcpy(void *to, const void *from, size_t size);
void gpu_zero(void *data, size_t size);
bool gpu_owns(const void *data);

/* A dma-buf of the whole pages from `data` on, for the caller to close. */
int gpu_export(void *data, size_t size);

/* Counts for the whole process, the test's own calls included. */
int64_t gpu_calls(void);
int64_t gpu_live_allocations(void);

/* Ending a graph capture gives the number of calls that it forbade. */
void gpu_begin_capture(void);
int64_t gpu_end_capture(void);

#endif
