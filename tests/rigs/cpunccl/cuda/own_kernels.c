/* Kernels that the program plays itself. */
#include "own_kernels.h"
#include "cpucuda.h"

static const void *defined_kernel;
static void (*play_kernel)(void **arguments);

void *softcuda_kernel_view(const void *address)
{
	return gpu_view(address);
}

void softcuda_define_kernel(const char *symbol, void (*play)(void **arguments))
{
	defined_kernel = nccl_symbol(symbol, NULL);
	play_kernel = play;
}

/* The sizes of the arguments are unknown, so they cannot be kept, and the kernel runs at once. */
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
			     size_t shared_bytes, cudaStream_t stream)
{
	if (!kernel || kernel != defined_kernel)
		return cudaErrorNotSupported;
	cudaStreamSynchronize(stream);
	play_kernel(arguments);
	return cudaSuccess;
}
