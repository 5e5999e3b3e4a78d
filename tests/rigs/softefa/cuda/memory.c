/*
 * "GPU" memory. An allocation is a memfd mapped twice: PROT_NONE at the device pointer,
 * so that the CPU faults on it, and writable at an address that only the copies here use.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "context.h"
#include "softcuda.h"

struct allocation {
	struct allocation *next;
	CUdeviceptr base;
	size_t size;
	char *contents;
	unsigned long long buffer_id;
	CUdevice device;
	int fd;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static unsigned long long last_buffer_id;

static size_t whole_pages(size_t size)
{
	return (size + getpagesize() - 1) / getpagesize() * getpagesize();
}

static bool find(CUdeviceptr pointer, struct allocation *found)
{
	const struct allocation *at;

	pthread_mutex_lock(&lock);
	for (at = allocations; at && pointer - at->base >= whole_pages(at->size); at = at->next)
		;
	*found = at ? *at : (struct allocation){ .device = CU_DEVICE_INVALID };
	pthread_mutex_unlock(&lock);
	return at;
}

static void release(struct allocation *allocation)
{
	munmap(allocation->contents, allocation->size);
	close(allocation->fd);
	free(allocation);
}

CUresult allocation_add(CUdeviceptr base, size_t size, CUdevice device, int fd)
{
	struct allocation *new = malloc(sizeof(*new));

	if (!new) {
		close(fd);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*new = (struct allocation){ .base = base, .size = size, .device = device, .fd = fd };
	new->contents = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (new->contents == MAP_FAILED) {
		release(new);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	pthread_mutex_lock(&lock);
	new->buffer_id = ++last_buffer_id;
	new->next = allocations;
	allocations = new;
	pthread_mutex_unlock(&lock);
	count_allocations(1);
	return CUDA_SUCCESS;
}

size_t allocation_remove(CUdeviceptr base)
{
	struct allocation **link, *found;

	pthread_mutex_lock(&lock);
	for (link = &allocations; *link && (*link)->base != base; link = &(*link)->next)
		;
	found = *link;
	if (found)
		*link = found->next;
	pthread_mutex_unlock(&lock);
	if (!found)
		return 0;

	size_t size = found->size;

	release(found);
	count_allocations(-1);
	return size;
}

int backing_create(size_t size)
{
	int fd = memfd_create("softcuda", MFD_CLOEXEC);

	if (fd < 0 || !ftruncate(fd, whole_pages(size)))
		return fd;
	close(fd);
	return -1;
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size)
{
	DRIVER_CALL;
	CUdevice device;
	CUresult result = check_capture() ?: cuCtxGetDevice(&device);

	if (result || !size)
		return result ?: CUDA_ERROR_INVALID_VALUE;

	int fd = backing_create(size);
	void *base = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);

	if (base == MAP_FAILED) {
		close(fd);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	result = allocation_add((CUdeviceptr)base, size, device, fd);
	if (result)
		munmap(base, size);
	else
		*pointer = (CUdeviceptr)base;
	return result;
}

CUresult cuMemFree(CUdeviceptr pointer)
{
	DRIVER_CALL;
	CUresult result = check_capture();

	if (result)
		return result;

	size_t size = allocation_remove(pointer);

	return size && !munmap((void *)pointer, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int softcuda_backing(uint64_t address, uint64_t *offset, uint64_t *length)
{
	struct allocation at;

	if (!find(address, &at))
		return -1;
	*offset = address - at.base;
	*length = whole_pages(at.size) - *offset;
	return at.fd;
}

/* Where the CPU can reach a range; NULL if it runs off the end of an allocation. */
static void *reachable(CUdeviceptr pointer, size_t size)
{
	struct allocation at;

	if (!find(pointer, &at))
		return (void *)pointer;
	return size > at.size || pointer - at.base > at.size - size
		       ? NULL
		       : at.contents + (pointer - at.base);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	DRIVER_CALL;
	void *destination = reachable(to, size), *source = reachable(from, size);
	CUresult result = check_capture() ?: check_context();

	if (result || !size)
		return result;
	if (!destination || !source)
		return CUDA_ERROR_INVALID_VALUE;
	memmove(destination, source, size);
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr pointer, unsigned char value, size_t size)
{
	DRIVER_CALL;
	void *destination = reachable(pointer, size);
	CUresult result =
		destination ? check_capture() ?: check_context() : CUDA_ERROR_INVALID_VALUE;

	if (!result)
		memset(destination, value, size);
	return result;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr pointer)
{
	DRIVER_CALL;
	struct allocation at;
	CUresult result = check_context()
				  ?: find(pointer, &at) ? CUDA_SUCCESS
							: CUDA_ERROR_NOT_FOUND;

	if (!result && base)
		*base = at.base;
	if (!result && size)
		*size = at.size;
	return result;
}

static CUresult describe(const struct allocation *at, CUdeviceptr pointer,
			 CUpointer_attribute attribute, void *value)
{
	bool on_gpu = at->size;

	switch (attribute) {
	case CU_POINTER_ATTRIBUTE_CONTEXT:
		*(CUcontext *)value = on_gpu ? context_of(at->device) : NULL;
		break;
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
		*(unsigned int *)value = on_gpu ? CU_MEMORYTYPE_DEVICE : 0;
		break;
	case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
		*(CUdeviceptr *)value = on_gpu ? pointer : 0;
		break;
	case CU_POINTER_ATTRIBUTE_BUFFER_ID:
		*(unsigned long long *)value = at->buffer_id;
		break;
	case CU_POINTER_ATTRIBUTE_IS_MANAGED:
		*(unsigned int *)value = 0;
		break;
	case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
		*(int *)value = at->device;
		break;
	case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
		*(CUdeviceptr *)value = at->base;
		break;
	case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
		*(size_t *)value = at->size;
		break;
	default:
		return CUDA_ERROR_INVALID_VALUE;
	}
	return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr pointer)
{
	DRIVER_CALL;
	struct allocation at;

	return check_initialized()
		       ?: find(pointer, &at) ? describe(&at, pointer, attribute, value)
					     : CUDA_ERROR_INVALID_VALUE;
}

/* Unlike the call above, this one succeeds for a pointer that CUDA does not know. */
CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **values,
				CUdeviceptr pointer)
{
	DRIVER_CALL;
	CUresult result = check_initialized();
	struct allocation at;

	find(pointer, &at);
	for (unsigned int i = 0; i < count && !result; i++)
		result = describe(&at, pointer, attributes[i], values[i]);
	return result;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
			       CUdeviceptr pointer)
{
	DRIVER_CALL;
	struct allocation at;

	return attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && find(pointer, &at)
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr pointer, size_t size,
				       CUmemRangeHandleType type, unsigned long long flags)
{
	DRIVER_CALL;
	CUresult result = check_context();
	struct allocation at;

	if (result)
		return result;
	if (!knob("SOFTCUDA_DMABUF", 1) || (flags && !knob("SOFTCUDA_PCIE_MAPPING", 0)))
		return CUDA_ERROR_NOT_SUPPORTED;
	if (type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || !size ||
	    (pointer | size) % getpagesize() || !find(pointer, &at) ||
	    size > whole_pages(at.size) - (pointer - at.base))
		return CUDA_ERROR_INVALID_VALUE;
	*(int *)handle = export_dmabuf(at.fd, pointer - at.base, size);
	return *(int *)handle < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}
