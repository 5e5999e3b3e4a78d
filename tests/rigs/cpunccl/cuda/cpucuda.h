/* What the parts of the CUDA stand-in share. Nothing declared here is exported. */
#ifndef CPUCUDA_H
#define CPUCUDA_H

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "soft_driver.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}
static inline size_t div_up(size_t n, size_t unit)
{
	return (n + unit - 1) / unit;
}
static inline size_t round_up(size_t n, size_t unit)
{
	return div_up(n, unit) * unit;
}

/* support.c */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *zalloc(size_t bytes);
int env_int(const char *name, int fallback);
void *own_function(const char *name);

/* device.c */
#define MAX_GPUS 8
int gpu_count(void);
int current_gpu(void);
int compute_capability(void);
int gpu_of_bus_id(const char *bus_id);
CUcontext gpu_context(int gpu);
cudaError_t get_device_properties_before_cuda13(void *properties, int gpu);

/* device_memory.c */
struct mapping_info {
	uintptr_t base;
	size_t size;
	int gpu;
	bool on_host;
	unsigned long long id;
	int memfd;
};
bool find_mapping(const void *address, struct mapping_info *info);
bool is_device_address(const void *address);
/* The address at which the simulated GPU reaches the same bytes. Host addresses are unchanged. */
void *gpu_view(const void *address);

/* pinned_memory.c */
bool is_pinned(const void *address);
unsigned long long pinned_id(const void *address); /* its buffer id, or 0 */

/* stream.c */
void stream_enqueue(CUstream stream, void (*run)(void *), void *argument);
bool stream_is_idle(CUstream stream);

/* entry_points.c */
cudaError_t get_driver_entry_point_cuda11(const char *name, void **function,
					  unsigned long long flags);

/* calm_nccl.c */
ssize_t calm_recv(int fd, void *buffer, size_t bytes, int flags);
int calm_accept(int fd, struct sockaddr *address, socklen_t *length);
int calm_yield(void);

/* redirect_nccl.c: a symbol of the loaded libnccl, local ones included; NULL if absent. */
void *nccl_symbol(const char *name, size_t *size);

#endif
