/* Versions, error texts, and the look-up of driver functions by name. */
#include "cpucuda.h"

#include <stdio.h>

cudaError_t cudaRuntimeGetVersion(int *version)
{
	*version = CUDART_VERSION;
	return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
	*version = driver_version();
	return cudaSuccess;
}
CUresult cuDriverGetVersion(int *version)
{
	DRIVER_CALL;

	return (CUresult)cudaDriverGetVersion(version);
}

const char *cudaGetErrorString(cudaError_t error)
{
	switch (error) {
	case cudaSuccess:
		return "no error";
	case cudaErrorInvalidValue:
		return "invalid argument";
	case cudaErrorMemoryAllocation:
		return "out of memory";
	case cudaErrorInvalidDevice:
		return "no such GPU (see CPUCUDA_GPUS)";
	case cudaErrorNotSupported:
		return "not supported by the CUDA stand-in";
	default:
		return "error in the CUDA stand-in";
	}
}

const char *cudaGetErrorName(cudaError_t error)
{
	return cudaGetErrorString(error);
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
	DRIVER_CALL;

	*text = cudaGetErrorString((cudaError_t)error);
	return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
					     unsigned long long flags,
					     enum cudaDriverEntryPointQueryResult *status)
{
	char revised[128];

	snprintf(revised, sizeof(revised), "%s_v2", name);
	*function = own_function(revised);
	if (!*function)
		*function = own_function(name);
	if (status)
		*status = *function ? cudaDriverEntryPointSuccess
				    : cudaDriverEntryPointSymbolNotFound;
	return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
				    enum cudaDriverEntryPointQueryResult *status)
{
	return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}

cudaError_t get_driver_entry_point_cuda11(const char *name, void **function,
					  unsigned long long flags)
{
	cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, NULL);
	return *function ? cudaSuccess : cudaErrorSymbolNotFound;
}
