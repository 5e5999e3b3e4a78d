/* The driver's functions are declared here, so that the tests build without cuda.h. */
#include "support/gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "rigs/softefa/include/softcuda.h"
#include "support/check.h"
#include "support/rig.h"

enum { HANDLE_TYPE_DMABUF = 1 };

static struct {
	void *library;
	void *context;
	int (*set_context)(void *context);
	int (*alloc)(void **data, size_t size);
	int (*free)(void *data);
	int (*copy)(void *to, const void *from, size_t size);
	int (*get_range)(void **base, size_t *size, const void *data);
	int (*get_handle)(int *fd, void *data, size_t size, int type, unsigned long long flags);
} cuda;

static void *find(const char *name)
{
	void *function = dlsym(cuda.library, name);

	if (!function)
		FAIL("the CUDA stand-in has no %s", name);
	return function;
}

#define STAND_IN(function) ((__typeof__(&(function)))find(#function))

static void load(void)
{
	cuda.library = dlopen("libcuda.so.1", RTLD_NOW);
	if (!cuda.library)
		FAIL("%s", dlerror());
	cuda.set_context = find("cuCtxSetCurrent");
	cuda.alloc = find("cuMemAlloc_v2");
	cuda.free = find("cuMemFree_v2");
	cuda.copy = find("cuMemcpy");
	cuda.get_range = find("cuMemGetAddressRange_v2");
	cuda.get_handle = find("cuMemGetHandleForAddressRange");

	int (*init)(unsigned int flags) = find("cuInit");
	int (*retain_context)(void **context, int device) = find("cuDevicePrimaryCtxRetain");

	CHECK_OK(init(0));
	CHECK_OK(retain_context(&cuda.context, 0));
}

void gpu_enter(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!rig_is_present())
		return;
	pthread_once(&once, load);
	CHECK_OK(cuda.set_context(cuda.context));
}

void *gpu_alloc(size_t size)
{
	void *data;

	CHECK_OK(cuda.alloc(&data, size));
	return data;
}

void gpu_free(void *data)
{
	CHECK_OK(cuda.free(data));
}

void gpu_memcpy(void *to, const void *from, size_t size)
{
	CHECK_OK(cuda.copy(to, from, size));
}

void gpu_zero(void *data, size_t size)
{
	void *zeros = check_alloc(1, size);

	gpu_memcpy(data, zeros, size);
	free(zeros);
}

bool gpu_owns(const void *data)
{
	void *base;
	size_t size;

	return cuda.get_range(&base, &size, data) == 0;
}

int gpu_export(void *data, size_t size)
{
	size_t page = getpagesize();
	int fd;

	CHECK_OK(
		cuda.get_handle(&fd, data, (size + page - 1) / page * page, HANDLE_TYPE_DMABUF, 0));
	return fd;
}

int64_t gpu_calls(void)
{
	return STAND_IN(softcuda_calls)();
}

int64_t gpu_live_allocations(void)
{
	return cuda.library ? STAND_IN(softcuda_live_allocations)() : 0;
}

void gpu_begin_capture(void)
{
	STAND_IN(softcuda_set_capturing)(true);
}

int64_t gpu_end_capture(void)
{
	STAND_IN(softcuda_set_capturing)(false);
	return STAND_IN(softcuda_capture_violations)();
}
