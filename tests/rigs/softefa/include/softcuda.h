/*
 * What a test can ask of either CUDA stand-in. Look these up with dlsym on the handle of
 * libcuda.so.1; a real driver does not have them.
 */
#ifndef SOFTCUDA_H
#define SOFTCUDA_H

#include <stdint.h>

/* Calls of driver entry points so far: by the whole process, and by the calling thread. */
uint64_t softcuda_calls(void);
uint64_t softcuda_thread_calls(void);

/* Allocations of GPU memory that have not been freed. */
uint64_t softcuda_live_allocations(void);

/*
 * Pretends that another thread is capturing a stream in global mode. Driver calls that allocate,
 * free, copy synchronously, or wait for or query the GPU then fail with
 * CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, and count as violations, unless the calling thread has
 * exchanged its capture mode for the relaxed one.
 */
void softcuda_set_capturing(int on);
uint64_t softcuda_capture_violations(void);

/*
 * For the stand-in of GDRCopy: the memfd behind an address of GPU memory, or -1. The address is at
 * *offset in it, and the allocation goes on for *length bytes. The descriptor stays the driver's.
 */
int softcuda_backing(uint64_t address, uint64_t *offset, uint64_t *length);

#endif
