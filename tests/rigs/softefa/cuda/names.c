/* Entry points by name, and error texts. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

#include "soft_driver.h"

/* Only the current form of each call exists here, whatever version is asked for. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
			  CUdriverProcAddressQueryResult *status)
{
	DRIVER_CALL;
	void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
	char versioned[128];

	snprintf(versioned, sizeof(versioned), "%s_v2", name);
	*function = dlsym(self, versioned) ?: dlsym(self, name);
	dlclose(self);
	if (status)
		*status = *function ? CU_GET_PROC_ADDRESS_SUCCESS
				    : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
	return CUDA_SUCCESS;
}

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags);

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
	DRIVER_CALL;

	cuGetProcAddress_v2(name, function, version, flags, NULL);
	return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
	DRIVER_CALL;

	return cuGetErrorName(error, text);
}
