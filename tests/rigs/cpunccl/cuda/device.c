/* The simulated GPUs: how many, where they sit, what they claim to support. */
#include "cpucuda.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_BYTES ((size_t)16 << 30)
#define MAX_PUSHED 16

/* A GPU has one context. */
static struct CUctx_st {
	_Atomic int references;
} contexts[MAX_GPUS];
static struct pci_address gpus[MAX_GPUS];
static int visible_gpus;
static _Thread_local int selected_gpu;
static _Thread_local int covered_gpus[MAX_PUSHED], pushed; /* what each push displaced */

static void discover_gpus(void)
{
	const char *sysfs = getenv("SYSFS_PATH");
	int in_sysfs = sysfs ? gpus_in_sysfs(sysfs, gpus, MAX_GPUS) : 0;
	int available = in_sysfs ? in_sysfs : MAX_GPUS;

	visible_gpus = env_int("CPUCUDA_GPUS", in_sysfs ? in_sysfs : 1);
	if (visible_gpus < 1 || visible_gpus > available)
		die("%d GPUs were asked for, but the simulated host has %d", visible_gpus,
		    available);
	/* Otherwise they are in a PCI domain that a real machine is unlikely to have. */
	for (int i = 0; !in_sysfs && i < visible_gpus; i++)
		gpus[i] = (struct pci_address){ .domain = 0xc0, .bus = 0x10 + i };
}

int gpu_count(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, discover_gpus);
	return visible_gpus;
}

int current_gpu(void)
{
	return selected_gpu;
}
int compute_capability(void)
{
	return env_int("CPUCUDA_SM", 80);
}
CUcontext gpu_context(int gpu)
{
	return &contexts[gpu];
}
static bool gpu_exists(int gpu)
{
	return gpu >= 0 && gpu < gpu_count();
}

int gpu_of_bus_id(const char *bus_id)
{
	struct pci_address wanted;

	if (parse_pci_address(bus_id, &wanted))
		for (int gpu = 0; gpu < gpu_count(); gpu++)
			if (!memcmp(&gpus[gpu], &wanted, sizeof(wanted)))
				return gpu;
	return -1;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice gpu)
{
	DRIVER_CALL;

	if (!gpu_exists(gpu))
		return CUDA_ERROR_INVALID_DEVICE;
	if ((int)attribute == ATTRIBUTE_DMABUF_MMAP) {
		if (!driver_maps_dmabufs())
			return CUDA_ERROR_INVALID_VALUE;
		attribute = CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED;
	}
	switch (attribute) {
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
		*value = compute_capability() / 10;
		break;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
		*value = compute_capability() % 10;
		break;
	case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
		*value = gpus[gpu].domain;
		break;
	case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
		*value = gpus[gpu].bus;
		break;
	case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
		*value = gpus[gpu].slot;
		break;
	case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
		*value = 163 << 10;
		break;
	case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
		*value = 108;
		break;
	case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
		*value = env_int("CPUCUDA_DMABUF", 1);
		break;
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS:
		*value = CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST;
		break;
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
	case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
		*value = 1;
		break;
	default:
		*value = 0;
	}
	return CUDA_SUCCESS;
}

/* The runtime and the driver number their attributes, and the errors used here, alike. */
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int gpu)
{
	return (cudaError_t)cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, gpu);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int gpu)
{
	if (!gpu_exists(gpu))
		return cudaErrorInvalidDevice;
	*properties = (struct cudaDeviceProp){
		.name = "CPU stand-in",
		.totalGlobalMem = MEMORY_BYTES,
		.warpSize = 32,
		.major = compute_capability() / 10,
		.minor = compute_capability() % 10,
		.pciDomainID = gpus[gpu].domain,
		.pciBusID = gpus[gpu].bus,
		.pciDeviceID = gpus[gpu].slot,
	};
	return cudaSuccess;
}

/* Older runtimes share only the start of the structure, which holds all that NCCL reads. */
cudaError_t get_device_properties_before_cuda13(void *properties, int gpu)
{
	struct cudaDeviceProp all = { 0 };
	cudaError_t error = cudaGetDeviceProperties(&all, gpu);

	memcpy(properties, &all, offsetof(struct cudaDeviceProp, maxGridSize));
	return error;
}

cudaError_t cudaDeviceGetPCIBusId(char *bus_id, int capacity, int gpu)
{
	if (!gpu_exists(gpu))
		return cudaErrorInvalidDevice;
	snprintf(bus_id, capacity, "%04X:%02X:%02X.0", gpus[gpu].domain, gpus[gpu].bus,
		 gpus[gpu].slot);
	return cudaSuccess;
}

CUresult cuDeviceGetPCIBusId(char *bus_id, int capacity, CUdevice gpu)
{
	DRIVER_CALL;

	return (CUresult)cudaDeviceGetPCIBusId(bus_id, capacity, gpu);
}

cudaError_t cudaDeviceGetByPCIBusId(int *gpu, const char *bus_id)
{
	*gpu = gpu_of_bus_id(bus_id);
	return *gpu < 0 ? cudaErrorInvalidDevice : cudaSuccess;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice gpu)
{
	DRIVER_CALL;

	*uuid = (CUuuid){ { 'c', 'p', 'u', '0' + gpu } };
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int gpu)
{
	DRIVER_CALL;

	*device = gpu;
	return gpu_exists(gpu) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
	DRIVER_CALL;

	*count = gpu_count();
	return CUDA_SUCCESS;
}

cudaError_t cudaGetDeviceCount(int *count)
{
	return (cudaError_t)cuDeviceGetCount(count);
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice gpu, CUdevice peer)
{
	DRIVER_CALL;

	*can = gpu != peer;
	return CUDA_SUCCESS;
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int gpu, int peer)
{
	return (cudaError_t)cuDeviceCanAccessPeer(can, gpu, peer);
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
	*available = *total = MEMORY_BYTES;
	return cudaSuccess;
}

/* Unlike in CUDA, a thread is never without a context: it starts with that of GPU 0. */

cudaError_t cudaSetDevice(int gpu)
{
	if (!gpu_exists(gpu))
		return cudaErrorInvalidDevice;
	selected_gpu = gpu;
	return cudaSuccess;
}

cudaError_t cudaGetDevice(int *gpu)
{
	*gpu = selected_gpu;
	return cudaSuccess;
}

CUresult cuCtxGetDevice(CUdevice *gpu)
{
	DRIVER_CALL;

	return (CUresult)cudaGetDevice(gpu);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
	DRIVER_CALL;

	*context = gpu_context(selected_gpu);
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
	DRIVER_CALL;

	selected_gpu = context ? context - contexts : 0;
	return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
	DRIVER_CALL;

	if (!context || pushed == MAX_PUSHED)
		return CUDA_ERROR_INVALID_VALUE;
	covered_gpus[pushed++] = selected_gpu;
	return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
	DRIVER_CALL;

	if (context)
		*context = gpu_context(selected_gpu);
	selected_gpu = pushed ? covered_gpus[--pushed] : 0;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu)
{
	DRIVER_CALL;

	if (!gpu_exists(gpu))
		return CUDA_ERROR_INVALID_DEVICE;
	*context = gpu_context(gpu);
	contexts[gpu].references++;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice gpu)
{
	DRIVER_CALL;

	if (!gpu_exists(gpu))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!contexts[gpu].references)
		return CUDA_ERROR_INVALID_CONTEXT;
	contexts[gpu].references--;
	return CUDA_SUCCESS;
}
