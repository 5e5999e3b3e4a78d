#include "cli/perf/cuda_memory.h"

#include "cli/complain.h"

#if HAVE_CUDA

#include <cuda.h>
#include <dlfcn.h>

#define DRIVER_CALLS(X)             \
	X(cuGetErrorString)         \
	X(cuInit)                   \
	X(cuDeviceGet)              \
	X(cuDeviceGetAttribute)     \
	X(cuDevicePrimaryCtxRetain) \
	X(cuCtxSetCurrent)          \
	X(cuStreamSynchronize)      \
	X(cuMemAlloc)               \
	X(cuMemFree)                \
	X(cuMemcpy)

/* cuda.h renames some calls, cuMemAlloc to cuMemAlloc_v2 for one: quote after expanding. */
#define QUOTE(name) #name
#define DECLARE(name) __typeof__(name) *(name);
#define LOOK_UP(name) (driver.name = dlsym(library, QUOTE(name)))
#define REQUIRE(name)       \
	if (!LOOK_UP(name)) \
		return fail("the CUDA driver lacks %s: update it", QUOTE(name));
#define CALL(name, ...) check(#name, driver.name(__VA_ARGS__))

static struct {
	DRIVER_CALLS(DECLARE)
	DECLARE(cuMemGetHandleForAddressRange) /* NULL before CUDA 11.7 */
} driver;

static int check(const char *call, CUresult result)
{
	const char *text = NULL;

	if (result == CUDA_SUCCESS)
		return 0;
	driver.cuGetErrorString(result, &text);
	return fail("%s failed: %s (CUDA error %d)", call, text ? text : "unknown", result);
}

static void *open_library(void)
{
	return dlopen("libcuda.so.1", RTLD_NOW);
}

bool cuda_memory_is_available(void)
{
	void *library = open_library();

	return library && LOOK_UP(cuInit) && driver.cuInit(0) == CUDA_SUCCESS;
}

static int load_driver(void)
{
	void *library = open_library();

	if (!library)
		return fail("--memory cuda needs the CUDA driver: %s", dlerror());
	DRIVER_CALLS(REQUIRE)
	LOOK_UP(cuMemGetHandleForAddressRange);
	return CALL(cuInit, 0);
}

/* A driver refuses the attributes that are newer than itself; those read as 0. */
static int attribute_of(CUdevice device, CUdevice_attribute attribute)
{
	int value;

	return driver.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

int cuda_memory_open(int gpu, struct cuda_traits *traits)
{
	CUcontext context;
	CUdevice device;

	if (load_driver())
		return -1;
	if (driver.cuDeviceGet(&device, gpu) != CUDA_SUCCESS)
		return fail("there is no GPU %d: check --gpu and CUDA_VISIBLE_DEVICES", gpu);
	if (CALL(cuDevicePrimaryCtxRetain, &context, device) || CALL(cuCtxSetCurrent, context))
		return -1;

	traits->exports_dmabuf = driver.cuMemGetHandleForAddressRange &&
				 attribute_of(device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
	traits->older_than_hopper =
		attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 9;
	return 0;
}

int cuda_memory_allocate(size_t size, void **memory)
{
	CUdeviceptr pointer;

	if (CALL(cuMemAlloc, &pointer, size))
		return -1;
	*memory = (void *)pointer;
	return 0;
}

void cuda_memory_free(void *memory)
{
	driver.cuMemFree((CUdeviceptr)memory);
}

int cuda_memory_copy(void *to, const void *from, size_t size)
{
	if (CALL(cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, size))
		return -1;
	/* A copy from pageable memory returns once it is staged, before it reaches the GPU. */
	return CALL(cuStreamSynchronize, NULL);
}

int cuda_memory_export(void *memory, size_t size, int *fd)
{
	return CALL(cuMemGetHandleForAddressRange, fd, (CUdeviceptr)memory, size,
		    CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
}

#else

static int refuse(void)
{
	return fail("this weft was built without CUDA: configure it --with-cuda=DIR");
}

bool cuda_memory_is_available(void)
{
	return false;
}

int cuda_memory_open(int gpu, struct cuda_traits *traits)
{
	return refuse();
}

int cuda_memory_allocate(size_t size, void **memory)
{
	return refuse();
}

void cuda_memory_free(void *memory)
{
}

int cuda_memory_copy(void *to, const void *from, size_t size)
{
	return refuse();
}

int cuda_memory_export(void *memory, size_t size, int *fd)
{
	return refuse();
}

#endif
