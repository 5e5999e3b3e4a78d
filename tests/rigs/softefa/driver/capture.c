/* A pretended stream capture, and each thread's capture mode. */
#include <cuda.h>
#include <stdatomic.h>

#include "soft_driver.h"
#include "softcuda.h"

static atomic_bool capturing;
static _Atomic uint64_t violations;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void softcuda_set_capturing(int on)
{
	capturing = on;
}

uint64_t softcuda_capture_violations(void)
{
	return violations;
}

/* The thread-local mode does not excuse a call: the caller may be the thread that captures. */
bool capture_forbids_call(void)
{
	if (!capturing || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || driver_call_is_nested())
		return false;
	violations++;
	return true;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	DRIVER_CALL;
	CUstreamCaptureMode previous = thread_mode;

	if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return CUDA_ERROR_INVALID_VALUE;
	thread_mode = *mode;
	*mode = previous;
	return CUDA_SUCCESS;
}
