/*
 * Wraps the plugin in the file FAULTY_BASE, and spoils one receive or put in each process: number
 * FAULTY_AT, counted from 0, in the way that FAULTY_MODE names. It exports net v11 and Rma v15.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nccl/rma.h"

__attribute__((visibility("default"))) struct nccl_net_v11 ncclNetPlugin_v11;
__attribute__((visibility("default"))) struct nccl_rma_v15 ncclRmaPlugin_v15;

static struct nccl_net_v11 base;
static struct nccl_rma_v15 rma_base;
static nccl_logger logger;
static const char *mode;
static long receives_to_go, puts_to_go;

static struct {
	void *request;
	unsigned char *data;
	size_t size;
	unsigned char earlier[4096]; /* what the buffer held when it was posted */
} victim;

static bool mode_is(const char *name)
{
	return strcmp(mode, name) == 0;
}

static enum nccl_result faulty_init(void **context, uint64_t comm_id,
				    struct nccl_comm_config *config, nccl_logger log,
				    nccl_profiler profiler)
{
	logger = log;
	return base.init(context, comm_id, config, log, profiler);
}

static enum nccl_result faulty_irecv(void *comm, int count, void **data, size_t *sizes, int *tags,
				     void **mhandles, void **profiles, void **request)
{
	if (receives_to_go == 0 && mode_is("lose")) {
		if (sizes[0] > sizeof(victim.earlier))
			abort();
		memcpy(victim.earlier, data[0], sizes[0]);
	}

	enum nccl_result result =
		base.irecv(comm, count, data, sizes, tags, mhandles, profiles, request);

	if (result == NCCL_SUCCESS && *request && receives_to_go-- == 0) {
		victim.request = *request;
		victim.data = data[0];
		victim.size = sizes[0];
	}
	return result;
}

static enum nccl_result spoil(int *size)
{
	if (mode_is("flip"))
		victim.data[victim.size - 1] ^= 1;
	if (mode_is("lose"))
		memcpy(victim.data, victim.earlier, victim.size);
	if (mode_is("overrun"))
		victim.data[victim.size] ^= 1;
	if (mode_is("short"))
		--*size;
	if (mode_is("die"))
		raise(SIGKILL);
	while (mode_is("hang"))
		pause();
	if (mode_is("chatter")) {
		logger(NCCL_LOG_WARN, NCCL_SUBSYSTEM_ALL, __FILE__, __LINE__, "a %s cable",
		       "loose");
		puts("chatter on standard output");
	}
	return mode_is("error") ? NCCL_REMOTE_ERROR : NCCL_SUCCESS;
}

static enum nccl_result faulty_test(void *request, int *done, int *sizes)
{
	enum nccl_result result = base.test(request, done, sizes);

	if (result != NCCL_SUCCESS || !*done || request != victim.request)
		return result;
	victim.request = NULL;
	return spoil(sizes);
}

static enum nccl_result faulty_iput_signal(void *context, int queue, NCCL_RMA_PUT, NCCL_RMA_SIGNAL,
					   bool strong, uint32_t flags, void **request)
{
	bool is_victim = size && puts_to_go-- == 0;

	*request = NULL;
	if (is_victim && (mode_is("refuse") || mode_is("error")))
		return mode_is("error") ? NCCL_REMOTE_ERROR : NCCL_SUCCESS;
	if (is_victim)
		size += mode_is("overrun") - mode_is("short");
	if (is_victim && (mode_is("leap") || mode_is("fall"))) {
		op = NCCL_SIGNAL_ADD;
		value = mode_is("leap") ? 1000 : -1;
	}
	return rma_base.iput_signal(context, queue, source_offset, source, size, target_offset,
				    target, rank, signal_offset, signal, value, op, strong, flags,
				    request);
}

__attribute__((constructor)) static void wrap(void)
{
	const char *file = getenv("FAULTY_BASE"), *at = getenv("FAULTY_AT");
	void *library = file ? dlopen(file, RTLD_NOW) : NULL;
	const struct nccl_net_v11 *table = library ? dlsym(library, "ncclNetPlugin_v11") : NULL;
	const struct nccl_rma_v15 *rma = library ? dlsym(library, "ncclRmaPlugin_v15") : NULL;

	mode = getenv("FAULTY_MODE");
	if (!table || !rma || !mode || !at) {
		fputs("faulty plugin: set FAULTY_BASE to a plugin, FAULTY_MODE and FAULTY_AT\n",
		      stderr);
		abort();
	}
	receives_to_go = puts_to_go = strtol(at, NULL, 10);
	ncclNetPlugin_v11 = base = *table;
	ncclNetPlugin_v11.name = "faulty";
	ncclNetPlugin_v11.init = faulty_init;
	ncclNetPlugin_v11.irecv = faulty_irecv;
	ncclNetPlugin_v11.test = faulty_test;
	ncclRmaPlugin_v15 = rma_base = *rma;
	ncclRmaPlugin_v15.iput_signal = faulty_iput_signal;
}
