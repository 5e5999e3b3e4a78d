#include "observe.h"

#include "driver.h"
#include "softcuda.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>

bool driver_is_stand_in(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
	bool stand_in = driver && dlsym(driver, "softcuda_calls");

	if (driver)
		dlclose(driver);
	return stand_in;
}

int open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	if (!directory)
		fail("/proc/self/fd: %m");
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

long gpu_blocks_in_use(size_t block_size)
{
	size_t available, total;

	if (driver_is_stand_in())
		return (long)DRIVER_FUNCTION(softcuda_live_allocations)();
	DRIVER(cuMemGetInfo, &available, &total);
	return (long)((total - available) / block_size);
}

static void *call(void *function)
{
	((void (*)(void))function)();
	return NULL;
}

static void run_on_new_thread(void (*function)(void))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, call, (void *)function) || pthread_join(thread, NULL))
		fail("cannot run a thread");
}

static void run_during_pretended_capture(void (*function)(void))
{
	DRIVER_FUNCTION(softcuda_set_capturing)(1);
	run_on_new_thread(function);
	DRIVER_FUNCTION(softcuda_set_capturing)(0);
	if (DRIVER_FUNCTION(softcuda_capture_violations)())
		fail("a call was made that a graph capture forbids");
}

/* A forbidden call invalidates the capture, and ending it then fails. */
static void run_during_real_capture(void (*function)(void))
{
	CUstream stream;
	CUgraph graph;

	DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
	DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
	run_on_new_thread(function);
	DRIVER(cuStreamEndCapture, stream, &graph);
	DRIVER(cuGraphDestroy, graph);
	DRIVER(cuStreamDestroy, stream);
}

void run_during_capture(void (*function)(void))
{
	if (driver_is_stand_in())
		run_during_pretended_capture(function);
	else
		run_during_real_capture(function);
}
