#include "copier.h"

#include <cuda.h>
#include <dlfcn.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "objects.h"
#include "settings.h"

/* Quoted in a second step, once cuda.h has turned the name into that of its current version. */
#define QUOTED(name) #name
#define DRIVER(name) ((__typeof__(&(name)))driver_function(QUOTED(name)))

enum { COPIER_STARTING, COPIER_IDLE, COPIER_ASKED, COPIER_DONE, COPIER_FAILED };
enum { SPIN_NS = 200000, NAP_NS = 10000000, STUCK_S = 20 };

static void *_Atomic driver;
static _Atomic int gpu; /* whose context the thread takes */

static void *driver_function(const char *name)
{
	void *function = dlsym(driver, name);

	if (!function)
		die("the CUDA driver has no %s", name);
	return function;
}

static void set_state(struct copier *copier, uint32_t state)
{
	copier->state = state;
	syscall(SYS_futex, &copier->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* Returns when the state may have changed, or after a nap. */
static void wait_while(struct copier *copier, uint32_t state)
{
	for (uint64_t until = now_ns() + SPIN_NS; now_ns() < until; sched_yield())
		if (copier->state != state)
			return;
	syscall(SYS_futex, &copier->state, FUTEX_WAIT, state,
		&(struct timespec){ .tv_nsec = NAP_NS }, NULL, 0);
}

/* The stream must not wait for the default one, where a kernel may be waiting for this very copy.
 */
static CUstream open_stream(void)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	CUcontext context;
	CUstream stream = NULL;
	CUresult error = DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);

	error = error ?: DRIVER(cuDevicePrimaryCtxRetain)(&context, gpu);
	error = error ?: DRIVER(cuCtxSetCurrent)(context);
	error = error ?: DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
	error = error ?: DRIVER(cuMemHostRegister)(fabric->staging, STAGING_SIZE, 0);
	if (error)
		die("cannot prepare to copy to and from GPU %d: CUDA error %d", gpu, error);
	return stream;
}

static void *serve(void *mailbox)
{
	/* Looked up now: dlsym would wait for any thread that is loading a library. */
	__auto_type to_gpu = DRIVER(cuMemcpyHtoDAsync);
	__auto_type from_gpu = DRIVER(cuMemcpyDtoHAsync);
	__auto_type finish = DRIVER(cuStreamSynchronize);
	struct copier *copier = mailbox;
	CUstream stream = open_stream();

	set_state(copier, COPIER_IDLE);
	for (;;) {
		uint32_t state = copier->state;
		CUresult error;

		if (state != COPIER_ASKED) {
			wait_while(copier, state);
			continue;
		}
		if (copier->to_gpu)
			error = to_gpu(copier->pointer, fabric->staging, copier->length, stream);
		else
			error = from_gpu(fabric->staging, copier->pointer, copier->length, stream);
		set_state(copier, error || finish(stream) ? COPIER_FAILED : COPIER_DONE);
	}
	return NULL;
}

static void start(void)
{
	struct copier *copier = &fabric->copiers[own_process];

	copier->state = COPIER_STARTING;
	if (!start_quiet_thread(serve, copier))
		die("cannot start the thread that copies to and from the GPU");
	while (copier->state == COPIER_STARTING)
		wait_while(copier, COPIER_STARTING);
}

static bool is_gpu_memory(uint64_t pointer)
{
	unsigned int type = 0;

	return !DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer) &&
	       type == CU_MEMORYTYPE_DEVICE;
}

bool copier_serves(uint64_t pointer, uint64_t length)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int ordinal;

	if (!driver)
		driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
	if (!driver || !is_gpu_memory(pointer) || !is_gpu_memory(pointer + length - 1) ||
	    DRIVER(cuPointerGetAttribute)(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer))
		return false;
	gpu = ordinal;
	pthread_once(&once, start);
	return true;
}

bool copier_ask(uint32_t process, uint64_t pointer, size_t length, bool to_gpu)
{
	struct copier *copier = &fabric->copiers[process];
	uint64_t deadline = now_ns() + STUCK_S * 1000000000ull;

	copier->pointer = pointer;
	copier->length = length;
	copier->to_gpu = to_gpu;
	set_state(copier, COPIER_ASKED);
	while (copier->state == COPIER_ASKED) {
		if (!process_is_alive(process)) {
			errno = ESRCH;
			return false;
		}
		if (now_ns() > deadline)
			die("process %d has not copied to or from its GPU in %d s: is it stopped, "
			    "or in a CUDA call that waits for a kernel?",
			    fabric->processes[process].pid, STUCK_S);
		wait_while(copier, COPIER_ASKED);
	}
	errno = EFAULT;
	return copier->state == COPIER_DONE;
}
