/*
 * Streams and events. A stream is a queue with a thread of its own while it has work. The default
 * stream and streams created without the non-blocking flag wait for each other, as in CUDA.
 */
#include "cpucuda.h"

#include <pthread.h>
#include <stdlib.h>

struct operation {
	void (*run)(void *);
	void *argument;
	struct operation *next;
};

/* Streams are recycled, never freed, and their counters only grow, so old events stay valid. */
struct CUstream_st {
	struct operation *first, *last;
	uint64_t queued, finished;
	bool blocking, destroyed;
	struct CUstream_st *next;
};

/* The moment at which a stream has finished its first `position` operations. */
struct CUevent_st {
	CUstream stream;
	uint64_t position;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct CUstream_st default_stream; /* also the head of the list of all streams */

static CUstream resolve(CUstream stream)
{
	bool special = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;

	return special ? &default_stream : stream;
}

/* end_of, reached, await, append, append_wait and ordered are called with the lock held. */

static struct CUevent_st end_of(CUstream stream)
{
	return (struct CUevent_st){ stream, stream->queued };
}

static bool reached(struct CUevent_st event)
{
	return event.stream->finished >= event.position;
}

static void await(struct CUevent_st event)
{
	while (!reached(event))
		pthread_cond_wait(&progress, &lock);
}

static void *drain(void *argument)
{
	CUstream stream = argument;

	pthread_mutex_lock(&lock);
	for (struct operation *operation; (operation = stream->first);) {
		pthread_mutex_unlock(&lock);
		operation->run(operation->argument);
		pthread_mutex_lock(&lock);
		stream->first = operation->next;
		stream->finished++;
		free(operation);
		pthread_cond_broadcast(&progress);
	}
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void append(CUstream stream, void (*run)(void *), void *argument)
{
	struct operation *operation = zalloc(sizeof(*operation));
	pthread_t thread;

	*operation = (struct operation){ run, argument, NULL };
	if (stream->first) {
		stream->last->next = operation;
	} else {
		stream->first = operation;
		if (pthread_create(&thread, NULL, drain, stream))
			die("cannot start a stream thread");
		pthread_detach(thread);
	}
	stream->last = operation;
	stream->queued++;
}

static void run_wait(void *event)
{
	cudaEventSynchronize(event);
	free(event);
}

static void append_wait(CUstream stream, struct CUevent_st event)
{
	if (event.stream == stream || reached(event))
		return;
	CUevent copy = zalloc(sizeof(*copy));
	*copy = event;
	append(stream, run_wait, copy);
}

/* Resolves a handle, and puts the stream behind the streams it implicitly waits for. */
static CUstream ordered(CUstream stream)
{
	stream = resolve(stream);
	if (stream->blocking)
		append_wait(stream, end_of(&default_stream));
	if (stream == &default_stream)
		for (CUstream other = stream->next; other; other = other->next)
			if (other->blocking)
				append_wait(stream, end_of(other));
	return stream;
}

void stream_enqueue(CUstream stream, void (*run)(void *), void *argument)
{
	pthread_mutex_lock(&lock);
	append(ordered(stream), run, argument);
	pthread_mutex_unlock(&lock);
}

bool stream_is_idle(CUstream stream)
{
	pthread_mutex_lock(&lock);
	bool idle = !ordered(stream)->first;
	pthread_mutex_unlock(&lock);
	return idle;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *created, unsigned flags)
{
	pthread_mutex_lock(&lock);
	CUstream stream = default_stream.next;
	while (stream && (!stream->destroyed || stream->first))
		stream = stream->next;
	if (!stream) {
		stream = zalloc(sizeof(*stream));
		stream->next = default_stream.next;
		default_stream.next = stream;
	}
	stream->destroyed = false;
	stream->blocking = !(flags & cudaStreamNonBlocking);
	pthread_mutex_unlock(&lock);
	*created = stream;
	return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
	pthread_mutex_lock(&lock);
	resolve(stream)->destroyed = true;
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
	*id = (uintptr_t)resolve(stream);
	return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
	return stream_is_idle(stream) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	pthread_mutex_lock(&lock);
	await(end_of(ordered(stream)));
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void)
{
	pthread_mutex_lock(&lock);
	for (CUstream stream = &default_stream; stream; stream = stream->next)
		await(end_of(stream));
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
	pthread_mutex_lock(&lock);
	append_wait(resolve(stream), *event);
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
	stream_enqueue(stream, function, argument);
	return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
	*event = zalloc(sizeof(**event));
	(*event)->stream = &default_stream;
	return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
	free(event);
	return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	pthread_mutex_lock(&lock);
	*event = end_of(ordered(stream));
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
	pthread_mutex_lock(&lock);
	bool done = reached(*event);
	pthread_mutex_unlock(&lock);
	return done ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
	pthread_mutex_lock(&lock);
	await(*event);
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
	return cudaStreamCreateWithFlags(stream, 0);
}
cudaError_t cudaEventCreate(cudaEvent_t *event)
{
	return cudaEventCreateWithFlags(event, 0);
}

CUresult cuStreamCreate(CUstream *s, unsigned flags)
{
	DRIVER_CALL;

	return (CUresult)cudaStreamCreateWithFlags(s, flags);
}

CUresult cuStreamDestroy(CUstream s)
{
	DRIVER_CALL;

	return (CUresult)cudaStreamDestroy(s);
}

CUresult cuStreamSynchronize(CUstream s)
{
	DRIVER_CALL;

	if (capture_forbids_call())
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	return (CUresult)cudaStreamSynchronize(s);
}

CUresult cuEventCreate(CUevent *e, unsigned flags)
{
	DRIVER_CALL;

	return (CUresult)cudaEventCreate(e);
}

CUresult cuEventDestroy(CUevent e)
{
	DRIVER_CALL;

	return (CUresult)cudaEventDestroy(e);
}

CUresult cuEventRecord(CUevent e, CUstream s)
{
	DRIVER_CALL;

	return (CUresult)cudaEventRecord(e, s);
}

CUresult cuEventQuery(CUevent e)
{
	DRIVER_CALL;

	if (capture_forbids_call())
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	return (CUresult)cudaEventQuery(e);
}

CUresult cuEventSynchronize(CUevent e)
{
	DRIVER_CALL;

	if (capture_forbids_call())
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	return (CUresult)cudaEventSynchronize(e);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
	return (cudaError_t)cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode);
}
