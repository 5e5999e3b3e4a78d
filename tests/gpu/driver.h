/*
 * The CUDA driver as an application uses it. It is opened at run time, so these programs build
 * with cuda.h alone and run on a real driver or a stand-in.
 */
#ifndef TESTS_GPU_DRIVER_H
#define TESTS_GPU_DRIVER_H

#include <cuda.h>

/* Prints the message and ends the process with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fails if the library or its function is missing. */
void *library_function(const char *library, const char *name);

void driver_expect_success(const char *name, CUresult result);

/* cuda.h renames functions to their current revision, so the name is expanded before quoting. */
#define QUOTED(name) #name
#define DRIVER_FUNCTION(name) ((__typeof__(&(name)))library_function("libcuda.so.1", QUOTED(name)))

/* Calls the driver, and fails unless the call succeeds. */
#define DRIVER(name, ...) driver_expect_success(#name, DRIVER_FUNCTION(name)(__VA_ARGS__))

int driver_count_gpus(void);

/* Makes that GPU's primary context, which the CUDA runtime also uses, current on this thread. */
CUdevice driver_use_gpu(int ordinal);

#endif
