/* libcudart, as far as libfabric and plugins call it. Error numbers match the driver's. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>

#define AS_RUNTIME(result) ((cudaError_t)(result))
#define REFUSED(name, ...)                    \
	cudaError_t name(__VA_ARGS__)         \
	{                                     \
		return cudaErrorNotSupported; \
	}

static CUresult use_device(int device)
{
	CUcontext context;

	return cuInit(0) ?: cuDevicePrimaryCtxRetain(&context, device) ?: cuCtxSetCurrent(context);
}

/* A thread with no context gets that of device 0. */
static CUresult ensure_context(void)
{
	CUdevice device;

	return cuCtxGetDevice(&device) ? use_device(0) : CUDA_SUCCESS;
}

cudaError_t cudaSetDevice(int device)
{
	return AS_RUNTIME(use_device(device));
}

cudaError_t cudaGetDevice(int *device)
{
	if (cuCtxGetDevice(device))
		*device = 0;
	return AS_RUNTIME(cuInit(0));
}

cudaError_t cudaGetDeviceCount(int *count)
{
	return AS_RUNTIME(cuInit(0) ?: cuDeviceGetCount(count));
}

cudaError_t cudaDeviceSynchronize(void)
{
	return AS_RUNTIME(ensure_context() ?: cuCtxSynchronize());
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
	return AS_RUNTIME(ensure_context() ?: cuMemAlloc((CUdeviceptr *)pointer, size));
}

cudaError_t cudaFree(void *pointer)
{
	return AS_RUNTIME(ensure_context()
				  ?: pointer ? cuMemFree((CUdeviceptr)pointer)
					     : CUDA_SUCCESS);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
	return AS_RUNTIME(ensure_context() ?: cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, size));
}

cudaError_t cudaMemset(void *pointer, int value, size_t size)
{
	return AS_RUNTIME(ensure_context() ?: cuMemsetD8((CUdeviceptr)pointer, value, size));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned int flags)
{
	return posix_memalign(pointer, 4096, size) ? cudaErrorMemoryAllocation : cudaSuccess;
}

cudaError_t cudaFreeHost(void *pointer)
{
	free(pointer);
	return cudaSuccess;
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned int flags)
{
	return AS_RUNTIME(ensure_context());
}

cudaError_t cudaHostUnregister(void *pointer)
{
	return AS_RUNTIME(ensure_context());
}

REFUSED(cudaIpcGetMemHandle, cudaIpcMemHandle_t *handle, void *pointer)
REFUSED(cudaIpcOpenMemHandle, void **pointer, cudaIpcMemHandle_t handle, unsigned int flags)
REFUSED(cudaIpcCloseMemHandle, void *pointer)

cudaError_t cudaRuntimeGetVersion(int *version)
{
	*version = CUDART_VERSION;
	return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
	return AS_RUNTIME(cuDriverGetVersion(version));
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function,
					     unsigned int version, unsigned long long flags,
					     enum cudaDriverEntryPointQueryResult *status)
{
	return AS_RUNTIME(cuInit(0)
				  ?: cuGetProcAddress(name, function, version, flags,
						      (CUdriverProcAddressQueryResult *)status));
}

const char *cudaGetErrorName(cudaError_t error)
{
	const char *name;

	return cuGetErrorName((CUresult)error, &name) ? "unknown error" : name;
}

const char *cudaGetErrorString(cudaError_t error)
{
	return cudaGetErrorName(error);
}
