/* Entry points and errors by name. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

/* Only the current form of each call exists here, whatever version is asked for. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
			  CUdriverProcAddressQueryResult *status)
{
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
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
	cuGetProcAddress_v2(name, function, version, flags, NULL);
	return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
#define NAME(code)             \
	case code:             \
		*name = #code; \
		return CUDA_SUCCESS;
	switch (error) {
		NAME(CUDA_SUCCESS)
		NAME(CUDA_ERROR_INVALID_VALUE)
		NAME(CUDA_ERROR_OUT_OF_MEMORY)
		NAME(CUDA_ERROR_NOT_INITIALIZED)
		NAME(CUDA_ERROR_NO_DEVICE)
		NAME(CUDA_ERROR_INVALID_DEVICE)
		NAME(CUDA_ERROR_INVALID_CONTEXT)
		NAME(CUDA_ERROR_OPERATING_SYSTEM)
		NAME(CUDA_ERROR_NOT_FOUND)
		NAME(CUDA_ERROR_NOT_SUPPORTED)
	default:
		*name = NULL;
		return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
	return cuGetErrorName(error, text);
}
