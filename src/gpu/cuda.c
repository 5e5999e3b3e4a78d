#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include "base/macros.h"
#include "gpu/gpu.h"

/* cuda.h maps each name to its current version, such as cuMemAlloc_v2. */
#define REQUIRED_CALLS(call)                                                              \
	call(cuInit) call(cuGetErrorName) call(cuDeviceGet) call(cuDeviceGetAttribute)    \
		call(cuDevicePrimaryCtxRetain) call(cuDevicePrimaryCtxRelease)            \
			call(cuCtxGetCurrent) call(cuCtxGetDevice) call(cuCtxPushCurrent) \
				call(cuCtxPopCurrent) call(cuMemAlloc) call(cuMemFree)    \
					call(cuPointerGetAttributes)                      \
						call(cuThreadExchangeStreamCaptureMode)

#define GRANULE_CALLS(call)                                                                      \
	call(cuMemGetAllocationGranularity) call(cuMemCreate) call(cuMemRelease)                 \
		call(cuMemAddressReserve) call(cuMemAddressFree) call(cuMemMap) call(cuMemUnmap) \
			call(cuMemSetAccess)

/* Headers before CUDA 13.3 and 12.8 have no names for these. */
enum { ATTRIBUTE_DMABUF_MMAP = 152, EXPORT_OVER_PCIE = 1 };

#define QUOTED(name) #name
#define DECLARE(name) __typeof__(name) *(name);
#define RESOLVE(name) (driver.name = dlsym(library, QUOTED(name)))
#define AND_RESOLVE(name) &&RESOLVE(name)
/* For calls that the plugin never makes, and that every driver which gpu_load accepts has. */
#define LOOK_UP(name) ((__typeof__(name) *)dlsym(driver.library, QUOTED(name)))

static struct {
	void *library;
	REQUIRED_CALLS(DECLARE)
	GRANULE_CALLS(DECLARE)
	DECLARE(cuMemGetHandleForAddressRange) /* from CUDA 11.7 on */
} driver;

static const char *problem_of(CUresult result)
{
	const char *name = NULL;

	if (result == CUDA_SUCCESS)
		return NULL;
	driver.cuGetErrorName(result, &name);
	return name ? name : "an unknown CUDA error";
}

const char *gpu_load(void)
{
	/* Never closed: the driver has threads of its own. */
	void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return "libcuda.so.1 cannot be loaded";
	if (!(true REQUIRED_CALLS(AND_RESOLVE) GRANULE_CALLS(AND_RESOLVE)))
		return "libcuda.so.1 is older than CUDA 11";
	RESOLVE(cuMemGetHandleForAddressRange);
	driver.library = library;
	return problem_of(driver.cuInit(0));
}

/* The plugin has no use for this call, so it is looked up only here. */
bool gpu_pci_address(int ordinal, char *text, int size)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);

	if (!library)
		return false;

	__typeof__(cuDeviceGetPCIBusId) *ask = dlsym(library, "cuDeviceGetPCIBusId");
	bool found = ask && !ask(text, size, ordinal);

	dlclose(library);
	return found;
}

static bool own_context_serves(struct gpu_scope *scope, int ordinal)
{
	CUcontext context = NULL;

	/* The driver's device handles are the ordinals. */
	return !driver.cuCtxGetCurrent(&context) && context &&
	       !driver.cuCtxGetDevice(&scope->device) &&
	       (ordinal == GPU_ANY || ordinal == scope->device);
}

static CUresult borrow_context(struct gpu_scope *scope, int ordinal)
{
	CUcontext context;
	CUresult result = driver.cuDeviceGet(&scope->device, ordinal == GPU_ANY ? 0 : ordinal);

	if (!result)
		result = driver.cuDevicePrimaryCtxRetain(&context, scope->device);
	if (result)
		return result;
	result = driver.cuCtxPushCurrent(context);
	if (result)
		driver.cuDevicePrimaryCtxRelease(scope->device);
	scope->borrowed = !result;
	return result;
}

const char *gpu_enter(struct gpu_scope *scope, int ordinal)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	CUresult result = driver.cuThreadExchangeStreamCaptureMode(&mode);

	if (result)
		return problem_of(result);
	*scope = (struct gpu_scope){ .capture_mode = mode };
	if (!own_context_serves(scope, ordinal))
		result = borrow_context(scope, ordinal);
	if (result)
		gpu_leave(scope);
	return problem_of(result);
}

void gpu_leave(struct gpu_scope *scope)
{
	CUstreamCaptureMode mode = scope->capture_mode;
	CUcontext context;

	if (scope->borrowed) {
		driver.cuCtxPopCurrent(&context);
		driver.cuDevicePrimaryCtxRelease(scope->device);
	}
	driver.cuThreadExchangeStreamCaptureMode(&mode);
}

const char *gpu_identify(const void *address, struct gpu_memory *memory)
{
	CUpointer_attribute questions[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
		CU_POINTER_ATTRIBUTE_IS_MANAGED,
		CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
		CU_POINTER_ATTRIBUTE_BUFFER_ID,
	};
	unsigned int type = 0, managed = 0;
	void *answers[] = { &type, &managed, &memory->ordinal, &memory->buffer_id };
	CUresult result = driver.cuPointerGetAttributes(LENGTH(questions), questions, answers,
							(CUdeviceptr)address);

	if (result)
		return problem_of(result);
	if (managed)
		return "it is managed memory, whose pages move";
	return type == CU_MEMORYTYPE_DEVICE ? NULL : "CUDA does not know it as device memory";
}

uint64_t gpu_pinned_buffer_id(const void *address)
{
	CUpointer_attribute questions[] = { CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
					    CU_POINTER_ATTRIBUTE_BUFFER_ID };
	unsigned int type = 0;
	uint64_t id = 0;
	void *answers[] = { &type, &id };

	if (!driver.cuPointerGetAttributes ||
	    driver.cuPointerGetAttributes(LENGTH(questions), questions, answers,
					  (CUdeviceptr)address))
		return 0;
	return type == CU_MEMORYTYPE_HOST ? id : 0;
}

bool gpu_supports_dmabuf(const struct gpu_scope *scope)
{
	int supported = 0;

	return driver.cuMemGetHandleForAddressRange &&
	       !driver.cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
					    scope->device) &&
	       supported;
}

const char *gpu_allocate(size_t size, void **address)
{
	CUdeviceptr pointer = 0;
	CUresult result = driver.cuMemAlloc(&pointer, size);

	*address = (void *)pointer;
	return problem_of(result);
}

void gpu_free(void *address)
{
	driver.cuMemFree((CUdeviceptr)address);
}

static const char *export(const void *address, size_t length, unsigned int flags, int *fd,
			  uint64_t *offset)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);

	if (!driver.cuMemGetHandleForAddressRange)
		return "the driver is older than CUDA 11.7";
	*offset = (uintptr_t)address % page;
	return problem_of(driver.cuMemGetHandleForAddressRange(
		fd, (CUdeviceptr)address - *offset, ROUND_UP(*offset + length, page),
		CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, flags));
}

const char *gpu_export_dmabuf(const void *address, size_t length, int *fd, uint64_t *offset)
{
	return export(address, length, 0, fd, offset);
}

const char *gpu_export_pcie_dmabuf(const void *address, size_t length, int *fd, uint64_t *offset)
{
	return export(address, length, EXPORT_OVER_PCIE, fd, offset);
}

bool gpu_maps_dmabufs(const struct gpu_scope *scope)
{
	int supported = 0;

	return !driver.cuDeviceGetAttribute(&supported, (CUdevice_attribute)ATTRIBUTE_DMABUF_MMAP,
					    scope->device) &&
	       supported;
}

bool gpu_may_be_coherent(const struct gpu_scope *scope)
{
	int coherent = 0;

	return driver.cuDeviceGetAttribute(
		       &coherent, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
		       scope->device) ||
	       coherent;
}

static CUresult back_range(struct gpu_granule *granule, const CUmemAllocationProp *properties)
{
	const CUmemAccessDesc access = { properties->location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
	const CUdeviceptr start = (CUdeviceptr)granule->start;
	CUresult result = driver.cuMemCreate(&granule->handle, granule->size, properties, 0);

	if (result)
		return result;
	result = driver.cuMemMap(start, granule->size, 0, granule->handle, 0);
	if (!result) {
		result = driver.cuMemSetAccess(start, granule->size, &access, 1);
		if (result)
			driver.cuMemUnmap(start, granule->size);
	}
	if (result)
		driver.cuMemRelease(granule->handle);
	return result;
}

const char *gpu_allocate_granule(const struct gpu_scope *scope, struct gpu_granule *granule)
{
	const CUmemAllocationProp properties = {
		.type = CU_MEM_ALLOCATION_TYPE_PINNED,
		.location = { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = scope->device },
		.allocFlags.gpuDirectRDMACapable = 1,
	};
	CUdeviceptr start;
	CUresult result = driver.cuMemGetAllocationGranularity(&granule->size, &properties,
							       CU_MEM_ALLOC_GRANULARITY_MINIMUM);

	if (!result)
		result = driver.cuMemAddressReserve(&start, granule->size, 0, 0, 0);
	if (result)
		return problem_of(result);
	granule->start = (void *)start;
	result = back_range(granule, &properties);
	if (result)
		driver.cuMemAddressFree(start, granule->size);
	return problem_of(result);
}

void gpu_free_granule(const struct gpu_granule *granule)
{
	driver.cuMemUnmap((CUdeviceptr)granule->start, granule->size);
	driver.cuMemRelease(granule->handle);
	driver.cuMemAddressFree((CUdeviceptr)granule->start, granule->size);
}

int gpu_compute_capability(const struct gpu_scope *scope)
{
	int major = 0;

	driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
				    scope->device);
	return major;
}

const char *gpu_copy(void *to, const void *from, size_t size)
{
	return problem_of(LOOK_UP(cuMemcpy)((CUdeviceptr)to, (CUdeviceptr)from, size));
}

const char *gpu_synchronize(void)
{
	return problem_of(LOOK_UP(cuStreamSynchronize)(NULL));
}
