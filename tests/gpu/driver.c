#include "driver.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void fail(const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	_exit(1); /* The exit handlers of CUDA may wait for a kernel that will never end. */
}

void *library_function(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_NOW | RTLD_NODELETE);
	void *function = handle ? dlsym(handle, name) : NULL;

	if (!function)
		fail("cannot load %s: %s", name, dlerror());
	dlclose(handle);
	return function;
}

void driver_expect_success(const char *name, CUresult result)
{
	const char *text = NULL;

	if (result == CUDA_SUCCESS)
		return;
	DRIVER_FUNCTION(cuGetErrorString)(result, &text);
	fail("%s: %s (%d)", name, text ? text : "unknown error", result);
}

int driver_count_gpus(void)
{
	int count;

	DRIVER(cuInit, 0);
	DRIVER(cuDeviceGetCount, &count);
	if (count < 1)
		fail("the CUDA driver has no GPU: check CUDA_VISIBLE_DEVICES");
	return count;
}

CUdevice driver_use_gpu(int ordinal)
{
	CUdevice device;
	CUcontext context;

	DRIVER(cuDeviceGet, &device, ordinal);
	DRIVER(cuDevicePrimaryCtxRetain, &context, device);
	DRIVER(cuCtxSetCurrent, context);
	return device;
}
