#include "sweep.h"

#include "driver.h"

#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SIZE_FACTOR 4
#define TIMED_ITERATIONS 5

/* The part of NCCL's stable interface that is used here. Its header needs a whole toolkit. */
enum { NCCL_SUM = 0, NCCL_FLOAT = 7 };
const char *ncclGetErrorString(int result);
int ncclGetVersion(int *version);
int ncclGetUniqueId(struct communicator_id *id);
int ncclCommInitRank(void **communicator, int ranks, struct communicator_id id, int rank);
int ncclCommGetAsyncError(void *communicator, int *result);
int ncclCommDestroy(void *communicator);
int ncclAllReduce(const void *input, void *output, size_t count, int type, int reduction,
		  void *communicator, CUstream stream);

#define NCCL_FUNCTION(name) ((__typeof__(&(name)))library_function("libnccl.so.2", #name))
#define NCCL(name, ...) nccl_expect_success(#name, NCCL_FUNCTION(name)(__VA_ARGS__))

struct rank {
	struct sweep *sweep;
	int index;
	void *communicator;
	CUstream stream;
	CUevent finished;
	CUdeviceptr input, output;
	float *staging;
	unsigned round; /* varies the data, so that leftovers never pass for results */
};

static void nccl_expect_success(const char *name, int result)
{
	if (result)
		fail("%s: %s", name, NCCL_FUNCTION(ncclGetErrorString)(result));
}

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* A whole number below 2^16, so that sums are exact in any order. */
static float input_value(unsigned round, int owner, size_t index)
{
	uint64_t mixed =
		(index + ((uint64_t)round << 40) + ((uint64_t)owner << 32)) * 0x9e3779b97f4a7c15U;

	return (float)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U >> 48);
}

/* After a network error the kernel never ends, so waiting must also watch the communicator. */
static void all_reduce(struct rank *rank, CUdeviceptr output, size_t count, int iterations)
{
	CUresult state;
	int network_error;

	for (int i = 0; i < iterations; i++)
		NCCL(ncclAllReduce, (void *)rank->input, (void *)output, count, NCCL_FLOAT,
		     NCCL_SUM, rank->communicator, rank->stream);
	DRIVER(cuEventRecord, rank->finished, rank->stream);
	while ((state = DRIVER_FUNCTION(cuEventQuery)(rank->finished)) == CUDA_ERROR_NOT_READY) {
		NCCL(ncclCommGetAsyncError, rank->communicator, &network_error);
		nccl_expect_success("all-reduce", network_error);
		sched_yield();
	}
	driver_expect_success("cuEventQuery", state);
}

static size_t count_wrong_sums(struct rank *rank, CUdeviceptr output, size_t count)
{
	size_t wrong = 0;

	rank->round++;
	for (size_t i = 0; i < count; i++)
		rank->staging[i] = input_value(rank->round, rank->index, i);
	DRIVER(cuMemcpy, rank->input, (CUdeviceptr)rank->staging, count * sizeof(float));
	all_reduce(rank, output, count, 1);
	DRIVER(cuMemcpy, (CUdeviceptr)rank->staging, output, count * sizeof(float));

	for (size_t i = 0; i < count; i++) {
		float sum = 0;

		for (int owner = 0; owner < rank->sweep->ranks; owner++)
			sum += input_value(rank->round, owner, i);
		wrong += rank->staging[i] != sum;
	}
	return wrong;
}

/* Prints four columns. The checked run goes first, and so also serves as the warm-up. */
static void measure(struct rank *rank, CUdeviceptr output, size_t bytes)
{
	struct sweep *sweep = rank->sweep;
	size_t count = bytes / sizeof(float), wrong_before = sweep->wrong;

	pthread_barrier_wait(&sweep->barrier);
	sweep->wrong += count_wrong_sums(rank, output, count);
	pthread_barrier_wait(&sweep->barrier);
	size_t wrong = sweep->wrong - wrong_before;

	double start = seconds_now();
	all_reduce(rank, output, count, TIMED_ITERATIONS);
	double seconds = (seconds_now() - start) / TIMED_ITERATIONS;
	double algorithm_rate = bytes / seconds / 1e9;
	double bus_rate = algorithm_rate * 2 * (sweep->ranks - 1) / sweep->ranks;

	if (rank->index == 0)
		printf("  %9.1f %6.2f %6.2f %6zu", seconds * 1e6, algorithm_rate, bus_rate, wrong);
}

static void print_heading(const struct sweep *sweep)
{
	int version;

	NCCL(ncclGetVersion, &version);
	printf("# NCCL %d.%d.%d, %d ranks\n#\n", version / 10000, version / 100 % 100,
	       version % 100, sweep->ranks);
	puts("#                                            out-of-place                      "
	     "in-place\n"
	     "#     size      count  type redop       time  algbw  busbw #wrong"
	     "       time  algbw  busbw #wrong\n"
	     "#      (B) (elements)                   (us) (GB/s) (GB/s)       "
	     "       (us) (GB/s) (GB/s)");
}

static void run_size(struct rank *rank, size_t bytes)
{
	if (rank->index == 0)
		printf("%10zu %10zu float   sum", bytes, bytes / sizeof(float));
	measure(rank, rank->output, bytes);
	measure(rank, rank->input, bytes);
	if (rank->index == 0)
		putchar('\n');
}

static void join(struct rank *rank)
{
	struct sweep *sweep = rank->sweep;

	driver_use_gpu(rank->index % driver_count_gpus());
	/* A blocking stream, which waits for the copies made on the default one. */
	DRIVER(cuStreamCreate, &rank->stream, CU_STREAM_DEFAULT);
	DRIVER(cuEventCreate, &rank->finished, CU_EVENT_DISABLE_TIMING);
	DRIVER(cuMemAlloc, &rank->input, sweep->max_bytes);
	DRIVER(cuMemAlloc, &rank->output, sweep->max_bytes);
	rank->staging = malloc(sweep->max_bytes);
	if (!rank->staging)
		fail("cannot allocate %zu bytes: choose a smaller size", sweep->max_bytes);

	if (rank->index == 0)
		NCCL(ncclGetUniqueId, &sweep->id);
	pthread_barrier_wait(&sweep->barrier);
	NCCL(ncclCommInitRank, &rank->communicator, sweep->ranks, sweep->id, rank->index);
}

static void leave(struct rank *rank)
{
	NCCL(ncclCommDestroy, rank->communicator);
	free(rank->staging);
	DRIVER(cuMemFree, rank->output);
	DRIVER(cuMemFree, rank->input);
	DRIVER(cuEventDestroy, rank->finished);
	DRIVER(cuStreamDestroy, rank->stream);
}

void sweep_run_rank(struct sweep *sweep, int index)
{
	struct rank rank = { .sweep = sweep, .index = index };

	join(&rank);
	if (index == 0)
		print_heading(sweep);
	for (size_t bytes = SWEEP_MIN_BYTES; bytes < sweep->max_bytes; bytes *= SIZE_FACTOR)
		run_size(&rank, bytes);
	run_size(&rank, sweep->max_bytes);
	leave(&rank);
}
