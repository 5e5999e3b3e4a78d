/* Checks what both CUDA stand-ins promise, on the libcuda.so.1 that it is linked to. */
#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "softcuda.h"

enum { SIZE = 4096 };

static bool each_call_counts_once(void)
{
	uint64_t before = softcuda_calls(), before_in_thread = softcuda_thread_calls();
	CUdeviceptr memory;

	return !cuMemAlloc(&memory, SIZE) && !cuMemFree(memory) && softcuda_calls() == before + 2 &&
	       softcuda_thread_calls() == before_in_thread + 2;
}

static void *ask_version(void *version)
{
	cuDriverGetVersion(version);
	return NULL;
}

static bool other_threads_count_only_for_the_process(void)
{
	uint64_t before = softcuda_calls(), before_in_thread = softcuda_thread_calls();
	pthread_t thread;
	int version;

	return !pthread_create(&thread, NULL, ask_version, &version) &&
	       !pthread_join(thread, NULL) && softcuda_calls() == before + 1 &&
	       softcuda_thread_calls() == before_in_thread;
}

static bool allocations_are_live_until_freed(void)
{
	CUdeviceptr memory;

	return !cuMemAlloc(&memory, SIZE) && softcuda_live_allocations() == 1 &&
	       !cuMemFree(memory) && softcuda_live_allocations() == 0;
}

static bool capture_refuses_only_unsafe_calls(void)
{
	const CUresult refused = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	uint64_t before = softcuda_capture_violations();
	CUdeviceptr memory, other;
	char byte = 0;

	if (cuMemAlloc(&memory, SIZE))
		return false;
	softcuda_set_capturing(1);
	bool passed = cuMemAlloc(&other, SIZE) == refused && cuMemFree(memory) == refused &&
		      cuMemcpy(memory, (CUdeviceptr)&byte, 1) == refused &&
		      cuStreamSynchronize(NULL) == refused &&
		      !cuMemcpyHtoDAsync(memory, &byte, 1, NULL);
	softcuda_set_capturing(0);
	return !cuMemFree(memory) && passed && softcuda_capture_violations() == before + 4;
}

static bool relaxed_thread_may_allocate_during_capture(void)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	uint64_t before = softcuda_capture_violations();
	CUdeviceptr memory;

	softcuda_set_capturing(1);
	bool passed = !cuThreadExchangeStreamCaptureMode(&mode) &&
		      mode == CU_STREAM_CAPTURE_MODE_GLOBAL && !cuMemAlloc(&memory, SIZE) &&
		      !cuMemFree(memory) && !cuThreadExchangeStreamCaptureMode(&mode) &&
		      mode == CU_STREAM_CAPTURE_MODE_RELAXED;
	softcuda_set_capturing(0);
	return passed && softcuda_capture_violations() == before;
}

static bool pop_undoes_push(void)
{
	CUcontext before, popped, after;

	return !cuCtxGetCurrent(&before) && !cuCtxPushCurrent(before) &&
	       !cuCtxPopCurrent(&popped) && !cuCtxGetCurrent(&after) && popped == before &&
	       after == before && cuCtxPushCurrent(NULL) == CUDA_ERROR_INVALID_VALUE;
}

static bool errors_have_their_names(void)
{
	const char *name;

	return !cuGetErrorName(CUDA_ERROR_NOT_SUPPORTED, &name) &&
	       strcmp(name, "CUDA_ERROR_NOT_SUPPORTED") == 0 &&
	       cuGetErrorName((CUresult)12345, &name) == CUDA_ERROR_INVALID_VALUE && !name;
}

static bool only_a_new_driver_announces_mmap(void)
{
	const CUdevice_attribute mmap_supported = (CUdevice_attribute)152;
	int answer = 0;

	setenv("SOFTCUDA_VERSION", "13020", 1);
	bool refused = cuDeviceGetAttribute(&answer, mmap_supported, 0) == CUDA_ERROR_INVALID_VALUE;
	setenv("SOFTCUDA_VERSION", "13030", 1);
	bool announced = !cuDeviceGetAttribute(&answer, mmap_supported, 0) && answer;
	unsetenv("SOFTCUDA_VERSION");
	return refused && announced;
}

/* Gives up the reference that main took, so it comes last. */
static bool release_needs_a_retain(void)
{
	CUresult first = cuDevicePrimaryCtxRelease(0);

	return !first && cuDevicePrimaryCtxRelease(0) == CUDA_ERROR_INVALID_CONTEXT;
}

#define CASE(function) .name = #function, .run = (function)

static const struct {
	const char *name;
	bool (*run)(void);
} cases[] = {
	{ CASE(each_call_counts_once) },
	{ CASE(other_threads_count_only_for_the_process) },
	{ CASE(allocations_are_live_until_freed) },
	{ CASE(capture_refuses_only_unsafe_calls) },
	{ CASE(relaxed_thread_may_allocate_during_capture) },
	{ CASE(pop_undoes_push) },
	{ CASE(errors_have_their_names) },
	{ CASE(only_a_new_driver_announces_mmap) },
	{ CASE(release_needs_a_retain) },
};

int main(void)
{
	int count = sizeof(cases) / sizeof(cases[0]), failures = 0;
	CUcontext context;

	if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) {
		puts("Bail out! The stand-in has no GPU.");
		return 1;
	}
	printf("1..%d\n", count);
	for (int i = 0; i < count; i++) {
		bool passed = cases[i].run();

		printf("%s %d - %s\n", passed ? "ok" : "not ok", i + 1, cases[i].name);
		failures += !passed;
	}
	return failures != 0;
}
