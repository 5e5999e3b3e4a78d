/* For a program that plays a kernel itself, on a thread of the CPU. A real driver has neither call.
 */
#ifndef OWN_KERNELS_H
#define OWN_KERNELS_H

/* The address at which the GPU reaches the same bytes. Host addresses are unchanged. */
void *softcuda_kernel_view(const void *address);

/* Has cudaLaunchKernel call `play` in place of NCCL's kernel with this symbol. There can be one. */
void softcuda_define_kernel(const char *symbol, void (*play)(void **arguments));

#endif
