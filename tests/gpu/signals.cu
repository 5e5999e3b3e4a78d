/*
 * signals ping-pong SECONDS: real kernels put, signal, wait and reset through NCCL's device API.
 * signals collectives: all-gather and reduce-scatter on symmetric windows, checked and timed.
 *
 * It forks two ranks, which NCCL takes for two hosts. It needs nvcc, and NCCL 2.29.7 or newer.
 */
#include <cuda_runtime.h>
#include <nccl.h>
#include <nccl_device.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RANKS = 2, THREADS = 256, ROUNDS_PER_KERNEL = 128, STALL_SECONDS = 120 };
enum { MAX_WORDS = 1 << 17, COLLECTIVE_REPEATS = 20 };

#define FAIL(...) (fprintf(stderr, "signals: " __VA_ARGS__), fputc('\n', stderr), _exit(1))
#define CUDA(call) expect_cuda(call, #call)
#define NCCL(call) expect_nccl(call, #call)

/* What each rank registers. */
struct window {
	uint64_t va_signal, padding[511];
	uint64_t outbox[RANKS * MAX_WORDS], inbox[RANKS * MAX_WORDS];
};

/* In host memory, so that the host can read it while a kernel hangs. */
struct findings {
	uint64_t rounds, wrong_signals, wrong_words;
};

struct job {
	pthread_barrier_t barrier;
	ncclUniqueId id;
	bool goes_on;
};

struct rank {
	job *shared;
	int index;
	ncclComm_t comm;
	cudaStream_t stream;
	window *memory;
	ncclWindow_t handle;
};

/* The kernel. Even rounds use an indexed signal, and odd ones a VA signal. */

struct player {
	ncclGin gin;
	ncclTeam world;
	ncclWindow_t handle;
	volatile window *memory;
	volatile findings *found;
};

/* From 16 bytes, which take one packet, to 1 MiB, which takes every rail. */
__device__ size_t words_in(uint64_t round)
{
	return (size_t)2 << round % 17;
}

__host__ __device__ uint64_t payload(int sender, uint64_t round, size_t index)
{
	return (round * RANKS + sender + 1) * 0x9e3779b97f4a7c15 + index;
}

/* An add that carries across bit 32 changes both halves of the word, and so shows a torn write. */
__device__ uint64_t amount(uint64_t round)
{
	return 0xc0000000 + round % 5;
}

/* After every other reset a VA signal gets a value of the kernel's own, which weft must add to. */
__device__ uint64_t first_value(uint64_t round)
{
	return round % 4 == 1 ? 0 : 0x7ffffffff - round % 3;
}

/* The signal comes with the second put, and must cover the first too. */
__device__ void send(const player &me, uint64_t round)
{
	const size_t half = words_in(round) / 2 * sizeof(uint64_t);
	const size_t to = offsetof(window, inbox), from = offsetof(window, outbox);
	const int peer = 1 - me.world.rank;

	for (size_t i = threadIdx.x; i < words_in(round); i += blockDim.x)
		me.memory->outbox[i] = payload(me.world.rank, round, i);
	__threadfence_system();
	__syncthreads();
	if (threadIdx.x == 0) {
		me.gin.put(me.world, peer, me.handle, to, me.handle, from, half);
		if (round % 2)
			me.gin.put(me.world, peer, me.handle, to + half, me.handle, from + half, half,
				   ncclGin_VASignalAdd{ me.handle, 0, amount(round) });
		else
			me.gin.put(me.world, peer, me.handle, to + half, me.handle, from + half, half,
				   ncclGin_SignalAdd{ 0, amount(round) });
		me.gin.flush(ncclCoopThread());
	}
	__syncthreads();
}

/* Returns whether the first new value that showed was the right one. */
__device__ bool await_signal(const player &me, uint64_t round)
{
	uint64_t seen;

	if (round % 2 == 0) {
		me.gin.waitSignal(ncclCoopThread(), 0, 1);
		return me.gin.readSignal(0) == amount(round);
	}
	do
		seen = me.gin.readSignal(me.handle, 0);
	while (seen == first_value(round));
	return seen == first_value(round) + amount(round);
}

/* The peer signals again only after this rank's next send, so no reset races with a signal. */
__device__ void reset_signal(const player &me, uint64_t round)
{
	if (round % 2 == 0)
		me.gin.resetSignal(0);
	else if (first_value(round + 2) == 0)
		me.gin.resetSignal(me.handle, 0);
	else
		me.memory->va_signal = first_value(round + 2);
}

/* The last words are the likeliest to be late, so they are read first. */
__device__ void receive(const player &me, uint64_t round)
{
	const size_t words = words_in(round);
	int wrong = 0;

	if (threadIdx.x == 0 && !await_signal(me, round))
		me.found->wrong_signals = me.found->wrong_signals + 1;
	__syncthreads();
	for (size_t i = threadIdx.x; i < words; i += blockDim.x)
		wrong |= me.memory->inbox[words - 1 - i] !=
			 payload(1 - me.world.rank, round, words - 1 - i);
	wrong = __syncthreads_count(wrong);
	if (threadIdx.x == 0) {
		reset_signal(me, round);
		if (wrong)
			me.found->wrong_words = me.found->wrong_words + wrong;
		me.found->rounds = round + 1;
	}
}

__global__ void ping_pong(ncclDevComm comm, ncclWindow_t handle, window *memory, findings *found,
			  uint64_t first_round)
{
	const player me = { ncclGin(comm, 0), ncclTeamWorld(comm), handle, memory, found };

	for (uint64_t round = first_round; round < first_round + ROUNDS_PER_KERNEL; round++) {
		if (me.world.rank == 0)
			send(me, round);
		receive(me, round);
		if (me.world.rank == 1)
			send(me, round);
	}
}

/* The host. */

static void expect_cuda(cudaError_t error, const char *call)
{
	if (error)
		FAIL("%s: %s", call, cudaGetErrorString(error));
}

static void expect_nccl(ncclResult_t result, const char *call)
{
	if (result)
		FAIL("%s: %s", call, ncclGetErrorString(result));
}

static double seconds_now()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void meet(const rank &me)
{
	pthread_barrier_wait(&me.shared->barrier);
}

/* A lost signal leaves a kernel spinning, which only the end of the process stops. */
static void await_stream(const rank &me, const char *what)
{
	const double deadline = seconds_now() + STALL_SECONDS;
	cudaError_t state;

	while ((state = cudaStreamQuery(me.stream)) == cudaErrorNotReady) {
		ncclResult_t asynchronous_error;

		NCCL(ncclCommGetAsyncError(me.comm, &asynchronous_error));
		NCCL(asynchronous_error);
		if (seconds_now() > deadline)
			FAIL("rank %d has waited %d s for %s", me.index, STALL_SECONDS, what);
		usleep(50);
	}
	CUDA(state);
}

/*
 * The all-reduce makes NCCL connect, so that its log shows which network it takes. NCCL allows VA
 * signals only in a window with strict ordering.
 */
static void join(rank &me)
{
	int gpus;

	CUDA(cudaGetDeviceCount(&gpus));
	CUDA(cudaSetDevice(me.index % gpus));
	CUDA(cudaStreamCreateWithFlags(&me.stream, cudaStreamNonBlocking));
	if (me.index == 0)
		NCCL(ncclGetUniqueId(&me.shared->id));
	meet(me);
	NCCL(ncclCommInitRank(&me.comm, RANKS, me.shared->id, me.index));
	NCCL(ncclMemAlloc((void **)&me.memory, sizeof(window)));
	CUDA(cudaMemsetAsync(me.memory, 0, sizeof(window), me.stream));
	NCCL(ncclAllReduce(me.memory->outbox, me.memory->inbox, MAX_WORDS, ncclUint64, ncclSum,
			   me.comm, me.stream));
	await_stream(me, "an all-reduce");
	NCCL(ncclCommWindowRegister(me.comm, me.memory, sizeof(window), &me.handle,
				    NCCL_WIN_COLL_SYMMETRIC | NCCL_WIN_STRICT_ORDERING));
}

static void leave(const rank &me)
{
	meet(me);
	if (me.handle)
		NCCL(ncclCommWindowDeregister(me.comm, me.handle));
	NCCL(ncclCommDestroy(me.comm));
	NCCL(ncclMemFree(me.memory));
}

/* Rank 0 decides for both. */
static bool goes_on(const rank &me, double end)
{
	meet(me);
	if (me.index == 0)
		me.shared->goes_on = seconds_now() < end;
	meet(me);
	return me.shared->goes_on;
}

static void play_ping_pong(const rank &me, long seconds)
{
	ncclDevCommRequirements requirements = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
	const double end = seconds_now() + seconds;
	ncclDevComm comm;
	findings *found;

	if (!me.handle)
		FAIL("NCCL gave no window, so it was offered no one-sided operations");
	requirements.ginConnectionType = NCCL_GIN_CONNECTION_FULL;
	requirements.ginSignalCount = 1;
	NCCL(ncclDevCommCreate(me.comm, &requirements, &comm));
	CUDA(cudaHostAlloc(&found, sizeof(*found), cudaHostAllocMapped));
	*found = {};
	meet(me);
	do {
		const unsigned long long first = found->rounds;

		ping_pong<<<1, THREADS, 0, me.stream>>>(comm, me.handle, me.memory, found, first);
		CUDA(cudaGetLastError());
		await_stream(me, "a signal");
		if (found->wrong_signals || found->wrong_words)
			FAIL("in the %d rounds from %llu, rank %d saw %lu wrong signals, and %lu "
			     "times a thread saw a signal before its payload",
			     ROUNDS_PER_KERNEL, first, me.index, found->wrong_signals,
			     found->wrong_words);
	} while (goes_on(me, end));
	printf("# Rank %d: %lu rounds, with every signal and payload right\n", me.index,
	       found->rounds);
	NCCL(ncclDevCommDestroy(me.comm, &comm));
	CUDA(cudaFreeHost(found));
}

/* Whole numbers whose sums a float holds exactly. NCCL has symmetric kernels only for floats. */
static float term(int sender, size_t index)
{
	return (float)(payload(sender, 0, index * 7) % 1021);
}

static void run_collective(const rank &me, bool gathers, size_t count)
{
	const void *from = me.memory->outbox;
	void *to = me.memory->inbox;

	if (gathers)
		NCCL(ncclAllGather(from, to, count, ncclFloat, me.comm, me.stream));
	else
		NCCL(ncclReduceScatter(from, to, count, ncclFloat, ncclSum, me.comm, me.stream));
}

static void check_collective(const rank &me, bool gathers, size_t count)
{
	static float values[RANKS * MAX_WORDS];
	const char *name = gathers ? "all-gather" : "reduce-scatter";
	const size_t bytes = RANKS * count * sizeof(float), own = me.index * count;

	for (size_t i = 0; i < RANKS * count; i++)
		values[i] = term(me.index, i);
	CUDA(cudaMemcpyAsync(me.memory->outbox, values, bytes, cudaMemcpyDefault, me.stream));
	CUDA(cudaMemsetAsync(me.memory->inbox, 0xff, bytes, me.stream));
	await_stream(me, "a copy");
	meet(me);
	run_collective(me, gathers, count);
	await_stream(me, name);

	const double start = seconds_now();

	for (int i = 0; i < COLLECTIVE_REPEATS; i++)
		run_collective(me, gathers, count);
	await_stream(me, name);

	const double time = (seconds_now() - start) / COLLECTIVE_REPEATS;

	CUDA(cudaMemcpy(values, me.memory->inbox, bytes, cudaMemcpyDefault));
	for (size_t i = 0; i < (gathers ? RANKS * count : count); i++)
		if (values[i] != (gathers ? term(i / count, i % count) :
					    term(0, own + i) + term(1, own + i)))
			FAIL("value %zu of the %s of %zu bytes is wrong", i, name, bytes);
	if (me.index == 0)
		printf("# %-14s %8zu B %10.1f us\n", name, bytes, time * 1e6);
}

static void run_rank(job *shared, int index, long seconds)
{
	rank me = { shared, index };
	char host[16];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	snprintf(host, sizeof(host), "rank%d", index);
	setenv("NCCL_HOSTID", host, 1);
	join(me);
	if (seconds)
		play_ping_pong(me, seconds);
	for (size_t count = 32; !seconds && count <= MAX_WORDS; count *= 64) {
		check_collective(me, true, count);
		check_collective(me, false, count);
	}
	leave(me);
	exit(0);
}

/* Returns the seconds of the ping-pong, or 0 for the collectives. */
static long parse_arguments(int argc, char **argv)
{
	char *end = NULL;
	long seconds = argc == 3 ? strtol(argv[2], &end, 10) : 0;

	if (argc == 2 && !strcmp(argv[1], "collectives"))
		return 0;
	if (seconds <= 0 || *end || strcmp(argv[1], "ping-pong") != 0)
		FAIL("usage: signals ping-pong SECONDS | signals collectives");
	return seconds;
}

/* Leaving at the first failure ends the other rank, which would wait for ever. */
int main(int argc, char **argv)
{
	const long seconds = parse_arguments(argc, argv);
	job *shared = (job *)mmap(NULL, sizeof(job), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t between_processes;

	if (shared == MAP_FAILED)
		FAIL("mmap: %m");
	setvbuf(stdout, NULL, _IOLBF, 0);
	pthread_barrierattr_init(&between_processes);
	pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->barrier, &between_processes, RANKS);
	for (int i = 0; i < RANKS; i++) {
		const pid_t child = fork();

		if (child < 0)
			FAIL("fork: %m");
		if (!child)
			run_rank(shared, i, seconds);
	}
	for (int i = 0, status; i < RANKS; i++)
		if (wait(&status) < 0 || status)
			FAIL("a rank failed");
	return 0;
}
