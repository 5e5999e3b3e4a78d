/* Page-locked host memory: ordinary pages that both the host and the simulated GPU can reach. */
#include "cpucuda.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

struct pinned {
	char *base;
	size_t size;
	unsigned long long id;
	struct pinned *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pinned *ranges;
static unsigned long long last_id = 1ULL << 62; /* apart from the ids of device memory */

static struct pinned **link_to(const void *address)
{
	struct pinned **link = &ranges;

	while (*link && (uintptr_t)address - (uintptr_t)(*link)->base >= (*link)->size)
		link = &(*link)->next;
	return link;
}

/* Returns the size of the range that began at base, or 0 if none did. */
static size_t forget(void *base)
{
	size_t size = 0;

	pthread_mutex_lock(&lock);
	struct pinned **link = link_to(base), *range = *link;
	if (range && range->base == base) {
		size = range->size;
		*link = range->next;
		free(range);
	}
	pthread_mutex_unlock(&lock);
	return size;
}

unsigned long long pinned_id(const void *address)
{
	pthread_mutex_lock(&lock);
	const struct pinned *range = *link_to(address);
	unsigned long long id = range ? range->id : 0;
	pthread_mutex_unlock(&lock);
	return id;
}

bool is_pinned(const void *address)
{
	return pinned_id(address);
}

cudaError_t cudaHostRegister(void *base, size_t size, unsigned flags)
{
	struct pinned *range = zalloc(sizeof(*range));

	pthread_mutex_lock(&lock);
	*range = (struct pinned){ base, size, ++last_id, ranges };
	ranges = range;
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *base)
{
	return forget(base) ? cudaSuccess : cudaErrorHostMemoryNotRegistered;
}

cudaError_t cudaHostAlloc(void **base, size_t size, unsigned flags)
{
	*base = NULL;
	if (!size)
		return cudaSuccess;
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return cudaErrorMemoryAllocation;
	*base = pages;
	return cudaHostRegister(pages, size, 0);
}

cudaError_t cudaFreeHost(void *base)
{
	if (!base)
		return cudaSuccess;
	cudaDeviceSynchronize();
	size_t size = forget(base);
	return size && !munmap(base, size) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags)
{
	*on_device = on_host;
	return is_pinned(on_host) ? cudaSuccess : cudaErrorInvalidValue;
}

CUresult cuMemHostRegister(void *base, size_t size, unsigned flags)
{
	DRIVER_CALL;

	return (CUresult)cudaHostRegister(base, size, flags);
}

CUresult cuMemHostUnregister(void *base)
{
	DRIVER_CALL;

	return (CUresult)cudaHostUnregister(base);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *on_device, void *on_host, unsigned flags)
{
	DRIVER_CALL;

	*on_device = (uintptr_t)on_host;
	return is_pinned(on_host) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
