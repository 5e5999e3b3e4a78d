/* nccl-loop: one rank of a job that repeats a step, and misbehaves when a file tells it to. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nccl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "softefa.h"

enum { WORDS = 1 << 18, PAUSE_US = 100000, LATE_US = 500000, POLL_US = 2000 };

static int rank, ranks, local_rank;
static ncclComm_t world, within_host, across_hosts;
static cudaStream_t stream;
static float *input, *output;

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "nccl-loop: rank %d: %s\n", rank, what);
	_exit(1);
}

#define CALL(call) require(!(call), #call " failed")

static int variable(const char *name)
{
	const char *text = getenv(name);

	require(text, "RANK, WORLD_SIZE and LOCAL_RANK must be set");
	return text ? (int)strtol(text, NULL, 10) : 0;
}

/* The result lasts until the next call. */
static const char *own_file(const char *kind)
{
	static char name[32];

	snprintf(name, sizeof(name), "%s.%d", kind, rank);
	return name;
}

static void write_whole(const char *name, const void *bytes, size_t size)
{
	char draft[32];

	snprintf(draft, sizeof(draft), "draft.%d", rank);

	FILE *file = fopen(draft, "we");

	require(file && fwrite(bytes, size, 1, file) == 1 && !fclose(file) && !rename(draft, name),
		"cannot write to the folder");
}

static size_t read_whole(const char *name, void *bytes, size_t size)
{
	FILE *file = fopen(name, "re");
	size_t length = file ? fread(bytes, 1, size, file) : 0;

	if (file)
		fclose(file);
	return length;
}

static bool is_ordered(const char *wanted)
{
	char order[256] = "";

	read_whole(own_file("order"), order, sizeof(order) - 1);
	if (!strncmp(order, "inject ", strlen("inject "))) {
		__typeof__(&softefa_inject) inject = dlsym(RTLD_DEFAULT, "softefa_inject");

		require(inject && !inject(order + strlen("inject ")), "the device refused a rule");
		unlink(own_file("order"));
	}
	return !strcmp(order, wanted);
}

static void join(bool as_grid)
{
	ncclUniqueId id;

	if (rank == 0) {
		CALL(ncclGetUniqueId(&id));
		write_whole("id", &id, sizeof(id));
	}
	while (read_whole("id", &id, sizeof(id)) != sizeof(id))
		usleep(POLL_US);
	CALL(ncclCommInitRank(&world, ranks, id, rank));
	if (!as_grid)
		return;
	CALL(ncclCommSplit(world, rank - local_rank, rank, &within_host, NULL));
	CALL(ncclCommSplit(world, local_rank, rank, &across_hosts, NULL));
}

static void finish(void)
{
	while (cudaStreamQuery(stream) == cudaErrorNotReady) {
		is_ordered("inject");
		usleep(POLL_US);
	}
}

/* A call that fails leaves the rank where it is, as a program that waits for its watchdog. */
static void stay_if(bool has_ended)
{
	if (!has_ended)
		return;
	for (;;)
		pause();
}

static void all_reduce(ncclComm_t communicator, size_t words)
{
	stay_if(ncclAllReduce(input, output, words, ncclFloat, ncclSum, communicator, stream));
	finish();
}

static void all_to_all(void)
{
	size_t words = WORDS / ranks;

	ncclGroupStart();
	for (int peer = 0; peer < ranks; peer++) {
		ncclSend(input + peer * words, words, ncclFloat, peer, world, stream);
		ncclRecv(output + peer * words, words, ncclFloat, peer, world, stream);
	}
	stay_if(ncclGroupEnd());
	finish();
}

static void take_step(const char *pattern)
{
	if (is_ordered("collective")) {
		ncclAllGather(input, output, WORDS / ranks, ncclFloat, world, stream);
		stay_if(true);
	} else if (is_ordered("size")) {
		all_reduce(world, 2 * (size_t)WORDS);
		stay_if(true);
	} else if (!strcmp(pattern, "grid")) {
		bool swaps = is_ordered("swap");

		all_reduce(swaps ? world : within_host, WORDS);
		all_reduce(across_hosts, WORDS);
		all_reduce(swaps ? within_host : world, WORDS);
	} else if (!strcmp(pattern, "alltoall")) {
		all_to_all();
	} else {
		require(!strcmp(pattern, "allreduce"), "there is no such pattern");
		all_reduce(world, WORDS);
	}
}

int main(int argc, char **argv)
{
	require(argc == 3 && !chdir(argv[1]), "usage: nccl-loop FOLDER allreduce|alltoall|grid");
	rank = variable("RANK");
	ranks = variable("WORLD_SIZE");
	local_rank = variable("LOCAL_RANK");
	CALL(cudaSetDevice(local_rank));
	CALL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CALL(ncclMemAlloc((void **)&input, 2 * sizeof(float) * WORDS));
	CALL(ncclMemAlloc((void **)&output, 2 * sizeof(float) * WORDS));
	join(!strcmp(argv[2], "grid"));
	for (int step = 0;; step++) {
		char text[16];

		write_whole(own_file("step"), text,
			    (size_t)snprintf(text, sizeof(text), "%d", step));
		usleep(is_ordered("late") ? PAUSE_US + LATE_US : PAUSE_US);
		while (is_ordered("absent"))
			usleep(PAUSE_US);
		take_step(argv[2]);
	}
}
