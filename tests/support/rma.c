#include "support/rma.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"
#include "support/gpu.h"
#include "support/log.h"

#define JUNK_POINTER ((void *)0xa5a5a5a5a5a5a5a5)

/* In the order of Rma 17. */
enum entry {
	NAME,
	INIT,
	DEVICES,
	GET_RMA_PROPERTIES,
	GET_PROPERTIES,
	LISTEN,
	CONNECT,
	CREATE_CONTEXT,
	REGISTER,
	REGISTER_DMABUF,
	DEREGISTER,
	DESTROY_CONTEXT,
	CLOSE_GROUP,
	CLOSE_LISTEN,
	PUT,
	PUT_SIGNAL,
	GET,
	FLUSH,
	TEST,
	PROGRESS,
	QUERY_LAST_ERROR,
	FINALIZE,
};

static void *find(const struct rma *rma, enum entry entry)
{
	bool lacks_properties = rma->version < RMA_17, lacks_gets = rma->version < GIN_13;

	CHECK(!lacks_gets || (entry != GET && entry != FLUSH));

	void *function = rma->table[entry - (lacks_properties && entry > GET_RMA_PROPERTIES) -
				    2 * (lacks_gets && entry > FLUSH)];
	CHECK(function);
	return function;
}

/* The entry, as a function with parameters of these types. */
#define ENTRY(rma, entry, ...) ((int (*)(__VA_ARGS__))find(rma, entry))

#define TRANSFER uint64_t, void *, size_t, uint64_t, void *, uint32_t
#define SIGNAL uint64_t, void *, uint64_t, uint32_t

static int checked(int result)
{
	CHECK(result >= 0 && result < RESULT_IN_PROGRESS);
	return result;
}

static int checked_output(int result, const void *output)
{
	CHECK(output != JUNK_POINTER);
	CHECK(!result != !output);
	return checked(result);
}

struct rma rma_in_library(void *library, int version)
{
	char symbol[32];

	snprintf(symbol, sizeof(symbol), "nccl%sPlugin_v%d", version < RMA_14 ? "Gin" : "Rma",
		 version);

	struct rma rma = { .table = dlsym(library, symbol), .version = version };
	if (!rma.table)
		FAIL("%s", dlerror());
	return rma;
}

struct rma rma_load(int version)
{
	return rma_in_library(net_load_library(), version);
}

int rma_init(struct rma *rma, uint64_t communicator)
{
	rma->instance = JUNK_POINTER;

	int result = ENTRY(rma, INIT, void **, uint64_t, abi_logger *)(&rma->instance, communicator,
								       log_capture);
	return checked_output(result, rma->instance);
}

int rma_devices(const struct rma *rma, int *count)
{
	*count = -1;
	return checked(ENTRY(rma, DEVICES, int *)(count));
}

int rma_finalize(const struct rma *rma)
{
	return checked(ENTRY(rma, FINALIZE, void *)(rma->instance));
}

struct rma rma_open(int version, uint64_t communicator)
{
	struct rma rma = rma_load(version);
	int devices;

	CHECK_OK(rma_init(&rma, communicator));
	CHECK_OK(rma_devices(&rma, &devices));
	CHECK_INT(devices, >, 0);
	return rma;
}

int rma_get_properties(const struct rma *rma, int device, void *properties)
{
	return checked(ENTRY(rma, GET_PROPERTIES, int, void *)(device, properties));
}

bool rma_signal_flushes_all_puts(const struct rma_group *group)
{
	unsigned char answer[2] = { JUNK, JUNK };

	CHECK_INT(group->rma.version, ==, RMA_17);
	CHECK_OK(ENTRY(&group->rma, GET_RMA_PROPERTIES, void *, void *)(group->comm, answer));
	CHECK(answer[0] <= 1 && answer[1] == JUNK);
	return answer[0];
}

int rma_listen(const struct rma *rma, int device, void *handle, void **listener)
{
	*listener = JUNK_POINTER;

	int result = ENTRY(rma, LISTEN, void *, int, void *, void **)(rma->instance, device, handle,
								      listener);
	return checked_output(result, *listener);
}

int rma_close_listen(const struct rma *rma, void *listener)
{
	return checked(ENTRY(rma, CLOSE_LISTEN, void *)(listener));
}

int rma_connect(struct rma_group *group, void *handles[], void *listener,
		volatile uint32_t *aborted)
{
#define START void *, void **, int, int
#define STARTING rma->instance, handles, group->ranks, group->rank
	const struct rma *rma = &group->rma;
	void **comm = &group->comm;
	int result;

	*comm = JUNK_POINTER;
	if (rma->version == GIN_12)
		result = ENTRY(rma, CONNECT, START, int, int, void *, void **)(STARTING, 4, 256,
									       listener, comm);
	else if (rma->version == RMA_17)
		result = ENTRY(rma, CONNECT, START, void *, void **,
			       volatile uint32_t *)(STARTING, listener, comm, aborted);
	else
		result = ENTRY(rma, CONNECT, START, void *, void **)(STARTING, listener, comm);
	return checked_output(result, *comm);
}

int rma_close(const struct rma_group *group)
{
	return checked(ENTRY(&group->rma, CLOSE_GROUP, void *)(group->comm));
}

int rma_create_context(struct rma_group *group, int queues)
{
	const struct rma *rma = &group->rma;
	int gin_config[] = { 64, 64, queues, 256, -1 };
	int rma_config[6] = { queues, INT_MIN, rma->version < RMA_17 };
	int result = 0;

	group->context = JUNK_POINTER;
	if (rma->version < GIN_13)
		group->context = group->comm;
	else if (rma->version == GIN_13)
		result = ENTRY(rma, CREATE_CONTEXT, void *, int *, void **,
			       void **)(group->comm, gin_config, &group->context, NULL);
	else
		result = ENTRY(rma, CREATE_CONTEXT, void *, int *, void **)(group->comm, rma_config,
									    &group->context);
	return checked_output(result, group->context);
}

int rma_destroy_context(const struct rma_group *group)
{
	return group->rma.version < GIN_13
		       ? 0
		       : checked(ENTRY(&group->rma, DESTROY_CONTEXT, void *)(group->context));
}

int rma_register_by(const struct rma_group *group, const struct buffer *buffer, int fd, int flags,
		    void **window)
{
#define RANGE void *, void *, size_t, int
#define BUFFER group->comm, buffer->data, buffer->size, buffer->memory
	const struct rma *rma = &group->rma;
	bool is_gin = rma->version < RMA_14, on_gpu = fd >= 0;
	int result;
	void *for_gpu = JUNK_POINTER;

	*window = JUNK_POINTER;
	if (on_gpu && is_gin)
		result = ENTRY(rma, REGISTER_DMABUF, RANGE, uint64_t, int, uint64_t, void **,
			       void **)(BUFFER, 0, fd, flags, window, &for_gpu);
	else if (on_gpu)
		result = ENTRY(rma, REGISTER_DMABUF, RANGE, uint64_t, int, uint64_t,
			       void **)(BUFFER, 0, fd, flags, window);
	else if (is_gin)
		result = ENTRY(rma, REGISTER, RANGE, uint64_t, void **, void **)(BUFFER, flags,
										 window, &for_gpu);
	else
		result = ENTRY(rma, REGISTER, RANGE, uint64_t, void **)(BUFFER, flags, window);
	CHECK(!is_gin || for_gpu == *window);
	CHECK((uintptr_t)*window >> 63 == 0); /* It travels through the GPU in 63 bits. */
	return checked_output(result, *window);
}

int rma_register(const struct rma_group *group, const struct buffer *buffer, int flags,
		 void **window)
{
	int fd = buffer->memory == MEMORY_GPU ? gpu_export(buffer->data, buffer->size) : -1;
	int result = rma_register_by(group, buffer, fd, flags, window);

	if (fd >= 0)
		CHECK_OK(close(fd));
	return result;
}

int rma_deregister(const struct rma_group *group, void *window)
{
	return checked(ENTRY(&group->rma, DEREGISTER, void *, void *)(group->comm, window));
}

#define MOVING(from, to)                                                                    \
	call->from.offset, call->from.window, call->size, call->to.offset, call->to.window, \
		call->rank
#define QUEUE group->context, call->queue

static int put(const struct rma_group *group, const struct rma_call *call, void **request)
{
	const struct rma *rma = &group->rma;

	if (rma->version == GIN_11)
		return ENTRY(rma, PUT, void *, TRANSFER, void **)(group->comm,
								  MOVING(local, remote), request);
	if (rma->version == GIN_12)
		return ENTRY(rma, PUT, void *, TRANSFER, int,
			     void **)(group->comm, MOVING(local, remote), call->queue, request);
	if (rma->version < RMA_15)
		return ENTRY(rma, PUT, void *, int, TRANSFER, void **)(QUEUE, MOVING(local, remote),
								       request);
	return ENTRY(rma, PUT, void *, int, TRANSFER, uint32_t,
		     void **)(QUEUE, MOVING(local, remote), call->aggregate, request);
}

static int put_signal(const struct rma_group *group, const struct rma_call *call, void **request)
{
#define SIGNALLING                                                                    \
	MOVING(local, remote), call->signal.offset, call->signal.window, call->value, \
		call->operation ?: RMA_ADD
	const struct rma *rma = &group->rma;

	if (rma->version == GIN_11)
		return ENTRY(rma, PUT_SIGNAL, void *, TRANSFER, SIGNAL,
			     void **)(group->comm, SIGNALLING, request);
	if (rma->version == GIN_12)
		return ENTRY(rma, PUT_SIGNAL, void *, TRANSFER, SIGNAL, int,
			     void **)(group->comm, SIGNALLING, call->queue, request);
	if (rma->version == GIN_13)
		return ENTRY(rma, PUT_SIGNAL, void *, int, TRANSFER, SIGNAL,
			     void **)(QUEUE, SIGNALLING, request);
	if (rma->version == RMA_14)
		return ENTRY(rma, PUT_SIGNAL, void *, int, TRANSFER, SIGNAL, bool,
			     void **)(QUEUE, SIGNALLING, true, request);
	return ENTRY(rma, PUT_SIGNAL, void *, int, TRANSFER, SIGNAL, bool, uint32_t,
		     void **)(QUEUE, SIGNALLING, true, call->aggregate, request);
}

static int get(const struct rma_group *group, const struct rma_call *call, void **request)
{
	const struct rma *rma = &group->rma;

	if (rma->version < RMA_15)
		return ENTRY(rma, GET, void *, int, TRANSFER, void **)(QUEUE, MOVING(remote, local),
								       request);
	return ENTRY(rma, GET, void *, int, TRANSFER, uint32_t,
		     void **)(QUEUE, MOVING(remote, local), call->aggregate, request);
}

int rma_post(const struct rma_group *group, const struct rma_call *call, void **request)
{
	int result;

	*request = JUNK_POINTER;
	if (call->kind == RMA_CALL_FLUSH)
		result = ENTRY(&group->rma, FLUSH, void *, int, void *, uint32_t,
			       void **)(QUEUE, call->signal.window, call->rank, request);
	else if (call->kind == RMA_CALL_GET)
		result = get(group, call, request);
	else if (call->signal.window || call->operation)
		result = put_signal(group, call, request);
	else
		result = put(group, call, request);
	return call->kind == RMA_CALL_FLUSH && !result && !*request
		       ? 0
		       : checked_output(result, *request);
}

int rma_test(const struct rma_group *group, void *request, bool *done)
{
	int flag[2];

	memset(flag, JUNK, sizeof(flag));

	int result = ENTRY(&group->rma, TEST, void *, void *, int *)(group->comm, request, flag);
	CHECK(flag[0] == 0 || (flag[0] == 1 && !result));
	CHECK(is_junk(&flag[1], sizeof(int)));
	*done = flag[0];
	return checked(result);
}

int rma_progress(const struct rma_group *group)
{
	return checked(ENTRY(&group->rma, PROGRESS, void *)(group->context));
}

bool rma_has_error(const struct rma *rma, void *context)
{
	unsigned char answer[2] = { JUNK, JUNK };

	CHECK_OK(ENTRY(rma, QUERY_LAST_ERROR, void *, void *)(context, answer));
	CHECK(answer[0] <= 1 && answer[1] == JUNK);
	return answer[0];
}
