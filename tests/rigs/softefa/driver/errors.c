/* The names of the errors that the stand-ins return. */
#include <cuda.h>

#include "soft_driver.h"

#define NAMED(code) [code] = #code

static const char *const names[] = {
	NAMED(CUDA_SUCCESS),
	NAMED(CUDA_ERROR_INVALID_VALUE),
	NAMED(CUDA_ERROR_OUT_OF_MEMORY),
	NAMED(CUDA_ERROR_NOT_INITIALIZED),
	NAMED(CUDA_ERROR_NO_DEVICE),
	NAMED(CUDA_ERROR_INVALID_DEVICE),
	NAMED(CUDA_ERROR_INVALID_CONTEXT),
	NAMED(CUDA_ERROR_OPERATING_SYSTEM),
	NAMED(CUDA_ERROR_NOT_FOUND),
	NAMED(CUDA_ERROR_NOT_READY),
	NAMED(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED),
	NAMED(CUDA_ERROR_NOT_SUPPORTED),
	NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
};

CUresult cuGetErrorName(CUresult error, const char **name)
{
	DRIVER_CALL;

	*name = error < sizeof(names) / sizeof(names[0]) ? names[error] : NULL;
	return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
