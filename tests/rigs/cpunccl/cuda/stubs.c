/*
 * Calls that need no behaviour. This file includes no CUDA header on purpose: the signatures differ
 * between CUDA releases, and the arguments left undeclared here are never read.
 */
#include <stddef.h>

#include "soft_driver.h"

#define RETURNS(name, result)  \
	int name(void);        \
	int name(void)         \
	{                      \
		return result; \
	}
#define SUCCEEDS(name) RETURNS(name, 0)
#define NOT_SUPPORTED(name) RETURNS(name, 801)
#define DRIVER_SUCCEEDS(name) \
	int name(void);       \
	int name(void)        \
	{                     \
		DRIVER_CALL;  \
		return 0;     \
	}

DRIVER_SUCCEEDS(cuInit)
DRIVER_SUCCEEDS(cuFlushGPUDirectRDMAWrites)
DRIVER_SUCCEEDS(cuPointerSetAttribute)

SUCCEEDS(cudaDeviceEnablePeerAccess)
SUCCEEDS(cudaDeviceReset)
SUCCEEDS(cudaDeviceSetLimit)
SUCCEEDS(cudaFuncGetAttributes)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaMemPoolCreate)
SUCCEEDS(cudaMemPoolDestroy)
SUCCEEDS(cudaMemPoolSetAttribute)

NOT_SUPPORTED(cudaEventElapsedTime)
NOT_SUPPORTED(cudaIpcCloseMemHandle)
NOT_SUPPORTED(cudaIpcGetMemHandle)
NOT_SUPPORTED(cudaIpcOpenMemHandle)
NOT_SUPPORTED(cudaStreamBeginCapture)

/* No stream is ever being captured into a graph. */
#define NOT_CAPTURING(name)                  \
	int name(void *stream, int *status); \
	int name(void *stream, int *status)  \
	{                                    \
		return *status = 0;          \
	}

NOT_CAPTURING(cudaStreamGetCaptureInfo)
NOT_CAPTURING(cudaStreamGetCaptureInfo_v2)
NOT_CAPTURING(cudaStreamGetCaptureInfo_v3)
NOT_CAPTURING(cudaStreamIsCapturing)

/* Programs compiled by nvcc announce their GPU code at start-up. */
void *__cudaRegisterFatBinary(void);
void *__cudaRegisterFatBinary(void)
{
	return NULL;
}
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
