/* Devices and contexts. The GPUs are those of the sysfs tree; each has one context. */
#include "context.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_GPUS = 16, MAX_PUSHED = 16 };

struct CUctx_st {
	atomic_int references;
};

static struct CUctx_st gpus[MAX_GPUS];
static struct pci_address addresses[MAX_GPUS];
static int gpu_count;
static atomic_bool initialized;
static _Thread_local CUcontext stack[MAX_PUSHED + 1];
static _Thread_local int top;

int knob(const char *name, int fallback)
{
	const char *text = getenv(name);

	return text ? (int)strtol(text, NULL, 10) : fallback;
}

static void discover(void)
{
	const char *sysfs = getenv("SYSFS_PATH");

	gpu_count = sysfs ? gpus_in_sysfs(sysfs, addresses, MAX_GPUS) : 1;

	int only = knob("SOFTCUDA_ONLY_GPU", -1);

	if (only >= 0 && only < gpu_count) {
		addresses[0] = addresses[only];
		gpu_count = 1;
	}
}

CUresult cuInit(unsigned int flags)
{
	DRIVER_CALL;
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, discover);
	initialized = gpu_count > 0;
	return initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

static void adopt_default_context(void)
{
	int device = stack[top] ? -1 : knob("SOFTCUDA_DEVICE", -1);

	if (device >= 0 && !cuInit(0) && device < gpu_count)
		stack[top] = &gpus[device];
}

CUresult check_initialized(void)
{
	adopt_default_context();
	return initialized ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult check_context(void)
{
	return check_initialized() ?: stack[top] ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult check_capture(void)
{
	return capture_forbids_call() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

static CUresult check_device(CUdevice device)
{
	return check_initialized()
		       ?: device >= 0 && device < gpu_count ? CUDA_SUCCESS
							    : CUDA_ERROR_INVALID_DEVICE;
}

CUcontext context_of(CUdevice device)
{
	return &gpus[device];
}

CUresult cuDriverGetVersion(int *version)
{
	DRIVER_CALL;

	*version = driver_version();
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
	DRIVER_CALL;
	CUresult result = check_initialized();

	*count = gpu_count;
	return result;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	DRIVER_CALL;

	*device = ordinal;
	return check_device(ordinal);
}

CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer)
{
	DRIVER_CALL;

	*can_access = device != peer;
	return check_device(device) ?: check_device(peer);
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device)
{
	DRIVER_CALL;
	CUresult result = check_device(device);

	if (!result)
		snprintf(text, size, "%04X:%02X:%02X.0", addresses[device].domain,
			 addresses[device].bus, addresses[device].slot);
	return result;
}

static int attribute_of(const struct pci_address *gpu, CUdevice_attribute attribute)
{
	switch (attribute) {
	case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
		return gpu->domain;
	case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
		return gpu->bus;
	case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
		return gpu->slot;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
		return 9;
	case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
		return knob("SOFTCUDA_DMABUF", 1);
	case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES:
		return knob("SOFTCUDA_COHERENT", 0);
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS:
		return CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST;
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
		return 1;
	default:
		return 0;
	}
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	DRIVER_CALL;
	CUresult result = check_device(device);
	bool asks_about_mmap = (int)attribute == ATTRIBUTE_DMABUF_MMAP;

	if (result)
		return result;
	if (asks_about_mmap && !driver_maps_dmabufs())
		return CUDA_ERROR_INVALID_VALUE;
	*value = attribute_of(&addresses[device],
			      asks_about_mmap ? CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED : attribute);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	DRIVER_CALL;
	CUresult result = check_device(device);

	if (result)
		return result;
	*context = context_of(device);
	gpus[device].references++;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
	DRIVER_CALL;
	CUresult result = check_device(device);

	if (result)
		return result;
	if (!gpus[device].references)
		return CUDA_ERROR_INVALID_CONTEXT;
	gpus[device].references--;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
	DRIVER_CALL;
	CUresult result = check_initialized();

	*context = stack[top];
	return result;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
	DRIVER_CALL;
	CUresult result = check_initialized();

	stack[top] = context;
	return result;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
	DRIVER_CALL;

	if (!initialized)
		return CUDA_ERROR_NOT_INITIALIZED;
	if (!context || top == MAX_PUSHED)
		return CUDA_ERROR_INVALID_VALUE;
	stack[++top] = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
	DRIVER_CALL;
	CUresult result = check_context();

	if (context)
		*context = stack[top];
	stack[top] = NULL;
	top -= top > 0;
	return result;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	DRIVER_CALL;
	CUresult result = check_context();

	if (!result)
		*device = stack[top] - gpus;
	return result;
}
