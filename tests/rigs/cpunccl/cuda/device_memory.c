/*
 * Device memory. Every allocation is a memfd mapped twice: without access at the address handed
 * out, so that host code which touches device memory crashes as it would on a real machine, and
 * writable ARENA_BYTES higher for the simulated GPU. Freed addresses are reused at once, which
 * exposes stale registration caches.
 */
#include "cpucuda.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_BYTES ((size_t)256 << 30)
#define GRANULARITY ((size_t)2 << 20)
#define UNBACKED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

struct allocation {
	int fd;
	int references;
	CUmemAllocationProp properties;
};

/* A span of addresses: a reservation, or a mapping of an allocation inside one. */
struct span {
	uintptr_t base;
	size_t size;
	struct allocation *allocation;
	unsigned long long id;
	struct span *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t arena;
static struct span *reservations; /* in address order */
static struct span *mappings;

__attribute__((constructor)) static void reserve_arena(void)
{
	void *start = mmap(NULL, 2 * ARENA_BYTES + GRANULARITY, PROT_NONE, UNBACKED, -1, 0);

	if (start == MAP_FAILED)
		die("cannot reserve address space for device memory: %m");
	arena = round_up((uintptr_t)start, GRANULARITY);
}

bool is_device_address(const void *address)
{
	return (uintptr_t)address - arena < ARENA_BYTES;
}

void *gpu_view(const void *address)
{
	return (void *)((uintptr_t)address + (is_device_address(address) ? ARENA_BYTES : 0));
}

/* The link that points at the span holding an address; it points at NULL if there is none. */
static struct span **link_to(struct span **list, uintptr_t address)
{
	while (*list && address - (*list)->base >= (*list)->size)
		list = &(*list)->next;
	return list;
}

static struct span *take_span(struct span **list, uintptr_t base)
{
	pthread_mutex_lock(&lock);
	struct span **link = link_to(list, base);
	struct span *span = *link && (*link)->base == base ? *link : NULL;
	if (span)
		*link = span->next;
	pthread_mutex_unlock(&lock);
	return span;
}

static bool copy_mapping(uintptr_t address, struct span *copy)
{
	pthread_mutex_lock(&lock);
	struct span *mapping = *link_to(&mappings, address);
	if (mapping)
		*copy = *mapping;
	pthread_mutex_unlock(&lock);
	return mapping;
}

bool find_mapping(const void *address, struct mapping_info *info)
{
	struct span mapping;

	if (!copy_mapping((uintptr_t)address, &mapping))
		return false;
	CUmemLocation location = mapping.allocation->properties.location;
	bool on_host = location.type != CU_MEM_LOCATION_TYPE_DEVICE;
	*info = (struct mapping_info){ mapping.base, mapping.size, on_host ? 0 : location.id,
				       on_host,      mapping.id,   mapping.allocation->fd };
	return true;
}

static struct allocation *allocation_of(CUmemGenericAllocationHandle handle)
{
	return (struct allocation *)(uintptr_t)handle;
}

static CUmemGenericAllocationHandle retain(struct allocation *allocation)
{
	__atomic_add_fetch(&allocation->references, 1, __ATOMIC_RELAXED);
	return (uintptr_t)allocation;
}

static CUmemGenericAllocationHandle new_allocation(int fd, const CUmemAllocationProp *properties)
{
	struct allocation *allocation = zalloc(sizeof(*allocation));

	count_allocations(1);
	allocation->fd = fd;
	allocation->properties = *properties;
	return retain(allocation);
}

static CUmemAllocationProp on_current_gpu(void)
{
	return (CUmemAllocationProp){ .type = CU_MEM_ALLOCATION_TYPE_PINNED,
				      .location = { CU_MEM_LOCATION_TYPE_DEVICE, current_gpu() } };
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
				       CUmemAllocationGranularity_flags option)
{
	DRIVER_CALL;

	*granularity = GRANULARITY;
	return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
		     const CUmemAllocationProp *properties, unsigned long long flags)
{
	DRIVER_CALL;

	if (properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
		return CUDA_ERROR_NOT_SUPPORTED;
	int fd = memfd_create("cpucuda", MFD_CLOEXEC);
	if (fd < 0)
		return CUDA_ERROR_OUT_OF_MEMORY;
	if (ftruncate(fd, size)) {
		close(fd);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*handle = new_allocation(fd, properties);
	return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
	DRIVER_CALL;
	struct allocation *allocation = allocation_of(handle);

	if (__atomic_sub_fetch(&allocation->references, 1, __ATOMIC_ACQ_REL) == 0) {
		close(allocation->fd);
		free(allocation);
		count_allocations(-1);
	}
	return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
	DRIVER_CALL;
	struct span mapping;

	if (!copy_mapping((uintptr_t)address, &mapping))
		return CUDA_ERROR_INVALID_VALUE;
	*handle = retain(mapping.allocation);
	return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
						CUmemGenericAllocationHandle handle)
{
	DRIVER_CALL;

	*properties = allocation_of(handle)->properties;
	return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle,
				      CUmemAllocationHandleType type, unsigned long long flags)
{
	DRIVER_CALL;

	*(int *)fd = fcntl(allocation_of(handle)->fd, F_DUPFD_CLOEXEC, 0);
	return *(int *)fd < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared_fd,
					CUmemAllocationHandleType type)
{
	DRIVER_CALL;
	CUmemAllocationProp properties = on_current_gpu();
	int fd = fcntl((intptr_t)shared_fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return CUDA_ERROR_OPERATING_SYSTEM;
	*handle = new_allocation(fd, &properties);
	return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
			     unsigned long long flags)
{
	DRIVER_CALL;

	alignment = alignment > GRANULARITY ? alignment : GRANULARITY;
	uintptr_t base = round_up(arena, alignment);
	struct span **link = &reservations;

	pthread_mutex_lock(&lock);
	for (; *link && base + size > (*link)->base; link = &(*link)->next)
		base = round_up((*link)->base + (*link)->size, alignment);
	bool fits = size <= ARENA_BYTES && base + size <= arena + ARENA_BYTES;
	if (fits) {
		struct span *span = zalloc(sizeof(*span));
		*span = (struct span){ .base = base, .size = size, .next = *link };
		*link = span;
		*address = base;
	}
	pthread_mutex_unlock(&lock);
	return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
	DRIVER_CALL;
	struct span *reservation = take_span(&reservations, address);
	CUresult result = reservation ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

	free(reservation);
	return result;
}

static void map_both_views(uintptr_t base, size_t size, int gpu_access, int flags, int fd)
{
	if (mmap((void *)base, size, PROT_NONE, flags | MAP_FIXED, fd, 0) == MAP_FAILED ||
	    mmap(gpu_view((void *)base), size, gpu_access, flags | MAP_FIXED, fd, 0) == MAP_FAILED)
		die("cannot map device memory: %m");
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
		  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	DRIVER_CALL;
	static unsigned long long last_id;
	struct allocation *allocation = allocation_of(handle);

	if (offset || !is_device_address((void *)address))
		return CUDA_ERROR_INVALID_VALUE;
	map_both_views(address, size, PROT_READ | PROT_WRITE, MAP_SHARED, allocation->fd);
	retain(allocation);

	struct span *mapping = zalloc(sizeof(*mapping));
	pthread_mutex_lock(&lock);
	*mapping = (struct span){ address, size, allocation, ++last_id, mappings };
	mappings = mapping;
	pthread_mutex_unlock(&lock);
	return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
	DRIVER_CALL;

	for (uintptr_t end = address + size; address < end;) {
		struct span *mapping = take_span(&mappings, address);
		if (!mapping)
			return CUDA_ERROR_INVALID_VALUE;
		map_both_views(mapping->base, mapping->size, PROT_NONE, UNBACKED, -1);
		cuMemRelease((uintptr_t)mapping->allocation);
		address += mapping->size;
		free(mapping);
	}
	return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
			size_t count)
{
	DRIVER_CALL;

	for (size_t i = 0; i < count; i++)
		if (access[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE &&
		    mprotect((void *)address, size, PROT_READ | PROT_WRITE))
			return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
	DRIVER_CALL;
	CUmemAllocationProp properties = on_current_gpu();
	CUmemGenericAllocationHandle handle;

	if (capture_forbids_call())
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (!size)
		return CUDA_ERROR_INVALID_VALUE;
	size = round_up(size, getpagesize());
	CUresult result = cuMemCreate(&handle, size, &properties, 0);
	if (result != CUDA_SUCCESS)
		return result;
	result = cuMemAddressReserve(address, size, 0, 0, 0);
	if (result == CUDA_SUCCESS)
		result = cuMemMap(*address, size, 0, handle, 0);
	cuMemRelease(handle);
	return result;
}

/* Like the real call, this waits for running kernels: on a proxy thread it can deadlock. */
CUresult cuMemFree(CUdeviceptr address)
{
	DRIVER_CALL;
	struct span mapping;

	if (capture_forbids_call())
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (!copy_mapping(address, &mapping) || mapping.base != address)
		return CUDA_ERROR_INVALID_VALUE;
	cudaDeviceSynchronize();
	cuMemUnmap(address, mapping.size);
	return cuMemAddressFree(address, mapping.size);
}

cudaError_t cudaMalloc(void **address, size_t size)
{
	CUdeviceptr base = 0;
	CUresult result = size ? cuMemAlloc(&base, size) : CUDA_SUCCESS;

	*address = (void *)base;
	return (cudaError_t)result;
}

cudaError_t cudaFree(void *address)
{
	return address ? (cudaError_t)cuMemFree((uintptr_t)address) : cudaSuccess;
}
