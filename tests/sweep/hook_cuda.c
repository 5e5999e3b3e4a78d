/* The CUDA driver, whose functions weft finds with dlsym. */
#include <dlfcn.h>
#include <string.h>

#include "sweep/hooks.h"

WRAPPED(dlsym);

#if HAVE_CUDA
#include <cuda.h>

/* cuda.h maps each name to its current version, such as cuMemAlloc_v2. */
#define QUOTED(name) #name
#define DRIVER(name) ((__typeof__(&(name)))__real_dlsym(driver, QUOTED(name)))
#define CALL(name, ...) (fault_strikes(FAULT_CUDA, #name) ? FAILURE : DRIVER(name)(__VA_ARGS__))
/* Nobody could make up for a release that did not happen, so it happens, and then fails. */
#define RELEASE(name, ...) after_release(DRIVER(name)(__VA_ARGS__), #name)
#define ENTRY(name, hook) QUOTED(name), (void *)(1 ? (hook) : (__typeof__(&(name)))NULL)
#define FAILURE CUDA_ERROR_OUT_OF_MEMORY

static void *driver;

static CUresult after_release(CUresult result, const char *call)
{
	return fault_strikes(FAULT_CUDA, call) ? FAILURE : result;
}

static CUresult note(enum holding what, CUresult result)
{
	ledger_add(what, !result);
	return result;
}

static CUresult init(unsigned int flags)
{
	return CALL(cuInit, flags);
}

static CUresult get_error_name(CUresult error, const char **name)
{
	return CALL(cuGetErrorName, error, name);
}

static CUresult get_device(CUdevice *device, int ordinal)
{
	return CALL(cuDeviceGet, device, ordinal);
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	return CALL(cuDeviceGetAttribute, value, attribute, device);
}

static CUresult retain_context(CUcontext *context, CUdevice device)
{
	return note(HELD_CONTEXTS, CALL(cuDevicePrimaryCtxRetain, context, device));
}

static CUresult release_context(CUdevice device)
{
	ledger_add(HELD_CONTEXTS, -1);
	return RELEASE(cuDevicePrimaryCtxRelease, device);
}

static CUresult get_context(CUcontext *context)
{
	return CALL(cuCtxGetCurrent, context);
}

static CUresult get_context_device(CUdevice *device)
{
	return CALL(cuCtxGetDevice, device);
}

static CUresult push_context(CUcontext context)
{
	return note(HELD_PUSHES, CALL(cuCtxPushCurrent, context));
}

static CUresult pop_context(CUcontext *context)
{
	ledger_add(HELD_PUSHES, -1);
	return RELEASE(cuCtxPopCurrent, context);
}

static CUresult allocate(CUdeviceptr *address, size_t size)
{
	return CALL(cuMemAlloc, address, size);
}

static CUresult deallocate(CUdeviceptr address)
{
	return RELEASE(cuMemFree, address);
}

static CUresult describe(unsigned int count, CUpointer_attribute *questions, void **answers,
			 CUdeviceptr address)
{
	CUresult result = CALL(cuPointerGetAttributes, count, questions, answers, address);

	for (unsigned int i = 0; i < count && pretence.managed_memory; i++)
		if (questions[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
			*(unsigned int *)answers[i] = 1;
	return result;
}

static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
	bool relaxes = *mode == CU_STREAM_CAPTURE_MODE_RELAXED;
	CUresult result = relaxes ? CALL(cuThreadExchangeStreamCaptureMode, mode)
				  : RELEASE(cuThreadExchangeStreamCaptureMode, mode);

	ledger_add(HELD_CAPTURE_MODES, relaxes - (*mode == CU_STREAM_CAPTURE_MODE_RELAXED));
	return result;
}

static CUresult export(void *fd, CUdeviceptr address, size_t size, CUmemRangeHandleType type,
		       unsigned long long flags)
{
	return CALL(cuMemGetHandleForAddressRange, fd, address, size, type, flags);
}

static CUresult get_granularity(size_t *size, const CUmemAllocationProp *properties,
				CUmemAllocationGranularity_flags kind)
{
	return CALL(cuMemGetAllocationGranularity, size, properties, kind);
}

static CUresult create(CUmemGenericAllocationHandle *memory, size_t size,
		       const CUmemAllocationProp *properties, unsigned long long flags)
{
	return CALL(cuMemCreate, memory, size, properties, flags);
}

static CUresult release(CUmemGenericAllocationHandle memory)
{
	return RELEASE(cuMemRelease, memory);
}

static CUresult reserve(CUdeviceptr *start, size_t size, size_t alignment, CUdeviceptr hint,
			unsigned long long flags)
{
	return CALL(cuMemAddressReserve, start, size, alignment, hint, flags);
}

static CUresult unreserve(CUdeviceptr start, size_t size)
{
	return RELEASE(cuMemAddressFree, start, size);
}

static CUresult map(CUdeviceptr start, size_t size, size_t offset,
		    CUmemGenericAllocationHandle memory, unsigned long long flags)
{
	return CALL(cuMemMap, start, size, offset, memory, flags);
}

static CUresult unmap(CUdeviceptr start, size_t size)
{
	return RELEASE(cuMemUnmap, start, size);
}

static CUresult set_access(CUdeviceptr start, size_t size, const CUmemAccessDesc *list,
			   size_t count)
{
	return CALL(cuMemSetAccess, start, size, list, count);
}

static const struct {
	const char *name;
	void *hook;
} hooks[] = {
	{ ENTRY(cuInit, init) },
	{ ENTRY(cuGetErrorName, get_error_name) },
	{ ENTRY(cuDeviceGet, get_device) },
	{ ENTRY(cuDeviceGetAttribute, get_attribute) },
	{ ENTRY(cuDevicePrimaryCtxRetain, retain_context) },
	{ ENTRY(cuDevicePrimaryCtxRelease, release_context) },
	{ ENTRY(cuCtxGetCurrent, get_context) },
	{ ENTRY(cuCtxGetDevice, get_context_device) },
	{ ENTRY(cuCtxPushCurrent, push_context) },
	{ ENTRY(cuCtxPopCurrent, pop_context) },
	{ ENTRY(cuMemAlloc, allocate) },
	{ ENTRY(cuMemFree, deallocate) },
	{ ENTRY(cuPointerGetAttributes, describe) },
	{ ENTRY(cuThreadExchangeStreamCaptureMode, exchange_mode) },
	{ ENTRY(cuMemGetHandleForAddressRange, export) },
	{ ENTRY(cuMemGetAllocationGranularity, get_granularity) },
	{ ENTRY(cuMemCreate, create) },
	{ ENTRY(cuMemRelease, release) },
	{ ENTRY(cuMemAddressReserve, reserve) },
	{ ENTRY(cuMemAddressFree, unreserve) },
	{ ENTRY(cuMemMap, map) },
	{ ENTRY(cuMemUnmap, unmap) },
	{ ENTRY(cuMemSetAccess, set_access) },
};

static void *find_hook(void *library, const char *name)
{
	driver = library;
	for (int i = 0; i < LENGTH(hooks); i++)
		if (!strcmp(hooks[i].name, name))
			return fault_strikes(FAULT_CUDA, "dlsym") ? NULL : hooks[i].hook;
	FAIL("the sweep has no hook for %s", name);
}

void cuda_drop_context(void)
{
	driver = dlopen("libcuda.so.1", RTLD_NOW);
	CHECK_OK(DRIVER(cuCtxSetCurrent)(NULL));
}
#else
static void *find_hook(void *library, const char *name)
{
	FAIL("a build without CUDA looks for %s", name);
}

void cuda_drop_context(void)
{
}
#endif

void *__wrap_dlsym(void *library, const char *name)
{
	/* GDRCopy's stand-in has faults of its own, so only the look-up fails here. */
	if (!strncmp(name, "gdr_", strlen("gdr_")))
		return fault_strikes(FAULT_CUDA, "dlsym") ? NULL : __real_dlsym(library, name);
	/* The functions of libfabric and hwloc have their hooks from the linker. */
	if (!strncmp(name, "fi_", strlen("fi_")) || !strncmp(name, "hwloc_", strlen("hwloc_")))
		return __real_dlsym(library, name);
	return acting ? find_hook(library, name) : __real_dlsym(library, name);
}
