/* Driver calls with nothing behind them: all work is done at once, and some is refused. */
#include "context.h"

#define DEFINE(result, name, ...)  \
	CUresult name(__VA_ARGS__) \
	{                          \
		DRIVER_CALL;       \
		return result;     \
	}
#define COPY cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, size)

#define SUCCEEDS(...) DEFINE(check_context(), __VA_ARGS__)
#define WAITS(...) DEFINE(check_capture() ?: check_context(), __VA_ARGS__)
#define REFUSED(...) DEFINE(CUDA_ERROR_NOT_SUPPORTED, __VA_ARGS__)
#define COPIES(...) DEFINE(check_capture() ?: COPY, __VA_ARGS__)
#define COPIES_ON_STREAM(...) DEFINE(COPY, __VA_ARGS__)

COPIES(cuMemcpyHtoD, CUdeviceptr to, const void *from, size_t size)
COPIES(cuMemcpyDtoH, void *to, CUdeviceptr from, size_t size)
COPIES(cuMemcpyDtoD, CUdeviceptr to, CUdeviceptr from, size_t size)
COPIES_ON_STREAM(cuMemcpyHtoDAsync, CUdeviceptr to, const void *from, size_t size, CUstream stream)
COPIES_ON_STREAM(cuMemcpyDtoHAsync, void *to, CUdeviceptr from, size_t size, CUstream stream)
COPIES_ON_STREAM(cuMemcpyDtoDAsync, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)

WAITS(cuCtxSynchronize, void)
WAITS(cuStreamSynchronize, CUstream stream)
SUCCEEDS(cuStreamDestroy, CUstream stream)
SUCCEEDS(cuEventRecord, CUevent event, CUstream stream)
WAITS(cuEventQuery, CUevent event)
WAITS(cuEventSynchronize, CUevent event)
SUCCEEDS(cuEventDestroy, CUevent event)
SUCCEEDS(cuFlushGPUDirectRDMAWrites, CUflushGPUDirectRDMAWritesTarget target,
	 CUflushGPUDirectRDMAWritesScope scope)

REFUSED(cuMemHostRegister, void *pointer, size_t size, unsigned int flags)
REFUSED(cuMemHostUnregister, void *pointer)
REFUSED(cuMemHostGetDevicePointer, CUdeviceptr *out, void *pointer, unsigned int flags)
REFUSED(cuMemRetainAllocationHandle, CUmemGenericAllocationHandle *out, void *pointer)
REFUSED(cuMemGetAllocationPropertiesFromHandle, CUmemAllocationProp *out,
	CUmemGenericAllocationHandle handle)

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
	DRIVER_CALL;

	*stream = CU_STREAM_PER_THREAD;
	return check_context();
}

CUresult cuEventCreate(CUevent *event, unsigned int flags)
{
	DRIVER_CALL;

	*event = (CUevent)1;
	return check_context();
}
