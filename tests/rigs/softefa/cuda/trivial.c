/* Driver calls with nothing behind them: all work is done at once, and some is refused. */
#include "context.h"

#define SUCCEEDS(name, ...)             \
	CUresult name(__VA_ARGS__)      \
	{                               \
		return check_context(); \
	}
#define REFUSED(name, ...)                       \
	CUresult name(__VA_ARGS__)               \
	{                                        \
		return CUDA_ERROR_NOT_SUPPORTED; \
	}
#define COPIES(name, ...)                                                  \
	CUresult name(__VA_ARGS__)                                         \
	{                                                                  \
		return cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, size); \
	}

COPIES(cuMemcpyHtoD, CUdeviceptr to, const void *from, size_t size)
COPIES(cuMemcpyDtoH, void *to, CUdeviceptr from, size_t size)
COPIES(cuMemcpyDtoD, CUdeviceptr to, CUdeviceptr from, size_t size)
COPIES(cuMemcpyHtoDAsync, CUdeviceptr to, const void *from, size_t size, CUstream stream)
COPIES(cuMemcpyDtoHAsync, void *to, CUdeviceptr from, size_t size, CUstream stream)
COPIES(cuMemcpyDtoDAsync, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)

SUCCEEDS(cuCtxSynchronize, void)
SUCCEEDS(cuStreamSynchronize, CUstream stream)
SUCCEEDS(cuStreamDestroy, CUstream stream)
SUCCEEDS(cuEventRecord, CUevent event, CUstream stream)
SUCCEEDS(cuEventQuery, CUevent event)
SUCCEEDS(cuEventSynchronize, CUevent event)
SUCCEEDS(cuEventDestroy, CUevent event)
SUCCEEDS(cuFlushGPUDirectRDMAWrites, CUflushGPUDirectRDMAWritesTarget target,
	 CUflushGPUDirectRDMAWritesScope scope)

REFUSED(cuMemHostRegister, void *pointer, size_t size, unsigned int flags)
REFUSED(cuMemHostUnregister, void *pointer)
REFUSED(cuMemHostGetDevicePointer, CUdeviceptr *out, void *pointer, unsigned int flags)
REFUSED(cuMemCreate, CUmemGenericAllocationHandle *out, size_t size,
	const CUmemAllocationProp *properties, unsigned long long flags)
REFUSED(cuMemRelease, CUmemGenericAllocationHandle handle)
REFUSED(cuMemAddressReserve, CUdeviceptr *out, size_t size, size_t alignment, CUdeviceptr hint,
	unsigned long long flags)
REFUSED(cuMemAddressFree, CUdeviceptr pointer, size_t size)
REFUSED(cuMemMap, CUdeviceptr pointer, size_t size, size_t offset,
	CUmemGenericAllocationHandle handle, unsigned long long flags)
REFUSED(cuMemUnmap, CUdeviceptr pointer, size_t size)
REFUSED(cuMemSetAccess, CUdeviceptr pointer, size_t size, const CUmemAccessDesc *list, size_t count)
REFUSED(cuMemGetAllocationGranularity, size_t *out, const CUmemAllocationProp *properties,
	CUmemAllocationGranularity_flags option)
REFUSED(cuMemRetainAllocationHandle, CUmemGenericAllocationHandle *out, void *pointer)
REFUSED(cuMemGetAllocationPropertiesFromHandle, CUmemAllocationProp *out,
	CUmemGenericAllocationHandle handle)

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
	*stream = CU_STREAM_PER_THREAD;
	return check_context();
}

CUresult cuEventCreate(CUevent *event, unsigned int flags)
{
	*event = (CUevent)1;
	return check_context();
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	return CUDA_SUCCESS;
}
