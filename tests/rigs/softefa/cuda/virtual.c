/* CUDA's virtual memory calls, for one whole allocation in each mapping. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "context.h"

enum { GRANULARITY = 2 << 20 };

struct physical {
	int fd;
	size_t size;
	CUdevice device;
};

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
				       CUmemAllocationGranularity_flags option)
{
	DRIVER_CALL;

	*granularity = GRANULARITY;
	return check_initialized();
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
		     const CUmemAllocationProp *properties, unsigned long long flags)
{
	DRIVER_CALL;
	CUdevice device;
	CUresult result = cuDeviceGet(&device, properties->location.id);

	if (result || !size || size % GRANULARITY)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
		return CUDA_ERROR_NOT_SUPPORTED;

	struct physical *physical = malloc(sizeof(*physical));
	int fd = physical ? backing_create(size) : -1;

	if (fd < 0) {
		free(physical);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*physical = (struct physical){ fd, size, device };
	*handle = (uintptr_t)physical;
	count_allocations(1);
	return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
	DRIVER_CALL;
	struct physical *physical = (struct physical *)handle;

	close(physical->fd);
	free(physical);
	count_allocations(-1);
	return CUDA_SUCCESS;
}

/* A reservation counts as an allocation, so that a test finds one that was left. */
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
			     unsigned long long flags)
{
	DRIVER_CALL;
	size_t unit = alignment > GRANULARITY ? alignment : GRANULARITY;
	char *room = mmap(NULL, size + unit, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return CUDA_ERROR_OUT_OF_MEMORY;

	size_t skipped = -(uintptr_t)room % unit;

	munmap(room, skipped);
	munmap(room + skipped + size, unit - skipped);
	*address = (CUdeviceptr)room + skipped;
	count_allocations(1);
	return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
	DRIVER_CALL;

	if (munmap((void *)address, size))
		return CUDA_ERROR_INVALID_VALUE;
	count_allocations(-1);
	return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
		  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	DRIVER_CALL;
	const struct physical *physical = (const struct physical *)handle;

	if (offset || size != physical->size)
		return CUDA_ERROR_INVALID_VALUE;
	return allocation_add(address, size, physical->device,
			      fcntl(physical->fd, F_DUPFD_CLOEXEC, 0));
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
	DRIVER_CALL;

	return allocation_remove(address) == size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *list, size_t count)
{
	DRIVER_CALL;

	for (size_t i = 0; i < count; i++)
		if (list[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE)
			return CUDA_ERROR_NOT_SUPPORTED;
	return check_initialized();
}
