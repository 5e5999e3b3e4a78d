#include "support/net.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/log.h"

#define JUNK_POINTER ((void *)0xa5a5a5a5a5a5a5a5)
#define OPTIONAL_COMPLETION ((void *)0x1)

/* The same on all ranks, so not unique in a process either. */
enum { COMMUNICATOR_ID = 0x5eed };

struct group_arguments {
	void *data[MAX_GROUP + 1];
	size_t sizes[MAX_GROUP + 1];
	int int_sizes[MAX_GROUP + 1];
	int tags[MAX_GROUP + 1];
	void *mhandles[MAX_GROUP + 1];
	void *phandles[MAX_GROUP + 1];
};

bool is_junk(const void *bytes, size_t size)
{
	const unsigned char *first = bytes;

	return !size || (*first == JUNK && !memcmp(first, first + 1, size - 1));
}

/* Unlike memset, this is not optimised away on a variable that is going out of scope. */
static void scribble(void *bytes, size_t size)
{
	void *(*volatile set)(void *, int, size_t) = memset;

	set(bytes, JUNK, size);
}

static int checked(int result)
{
	CHECK(result >= 0 && result < RESULT_IN_PROGRESS);
	return result;
}

/* NCCL closes, deregisters or tests whatever it finds there, even after an error. */
static int checked_output(int result, const void *output)
{
	CHECK(output != JUNK_POINTER && output != OPTIONAL_COMPLETION);
	CHECK(!result || !output);
	return checked(result);
}

void *net_load_library(void)
{
	const char *path = getenv("TEST_PLUGIN");
	void *library = dlopen(path ? path : "./libnccl-net-weft.so", RTLD_NOW | RTLD_LOCAL);

	if (!library)
		FAIL("%s; TEST_PLUGIN names the plugin", dlerror());
	return library;
}

struct net net_in_library(void *library, int version)
{
	struct net net = { .version = version, .traffic_class = NO_TRAFFIC_CLASS };
	char symbol[32];

	snprintf(symbol, sizeof(symbol), "ncclNetPlugin_v%d", version);
	net.table = dlsym(library, symbol);
	if (!net.table)
		FAIL("%s", dlerror());
	return net;
}

struct net net_load(int version)
{
	return net_in_library(net_load_library(), version);
}

int net_init(struct net *net)
{
	int config = net->traffic_class;

	if (net->version < 10)
		return checked(net->table->init.v6(log_capture));
	if (net->version == 10)
		return checked(net->table->init.v10(log_capture, NULL));

	int result =
		net->table->init.v11(&net->context, COMMUNICATOR_ID, &config, log_capture, NULL);
	scribble(&config, sizeof(config));
	return checked(result);
}

struct net net_open(int version)
{
	struct net net = net_load(version);
	int devices = 0;

	CHECK_OK(net_init(&net));
	CHECK_OK(net.table->devices(&devices));
	CHECK_INT(devices, >, 0);
	return net;
}

void net_close(const struct net *net)
{
	if (net->version >= 11)
		CHECK_OK(net->table->finalize(net->context));
}

static void check_handle_is_written(const unsigned char *handle)
{
	enum { RUN = 6 }; /* A shorter run of junk could be chance. */

	for (int i = 0; i + RUN <= HANDLE_BYTES; i++)
		if (is_junk(handle + i, RUN))
			FAIL("listen left the handle unwritten from byte %d", i);
}

int net_listen(const struct net *net, int device, void *handle, void **listener)
{
	int result;

	memset(handle, JUNK, HANDLE_BYTES);
	*listener = JUNK_POINTER;
	if (net->version >= 11)
		result = net->table->listen.v11(net->context, device, handle, listener);
	else
		result = net->table->listen.v6(device, handle, listener);
	if (!result) {
		CHECK(*listener);
		check_handle_is_written(handle);
	}
	return checked_output(result, *listener);
}

int net_connect(const struct net *net, int device, void *handle, void **comm)
{
	void *offload = NULL, **offload_out = net->bare ? NULL : &offload;
	int config = net->traffic_class, result;

	*comm = JUNK_POINTER;
	if (net->version >= 11)
		result = net->table->connect.v11(net->context, device, handle, comm, offload_out);
	else if (net->version == 10)
		result = net->table->connect.v10(device, &config, handle, comm, offload_out);
	else if (net->version >= 7)
		result = net->table->connect.v7(device, handle, comm, offload_out);
	else
		result = net->table->connect.v6(device, handle, comm);
	scribble(&config, sizeof(config));
	CHECK(!offload);
	return checked_output(result, *comm);
}

int net_accept(const struct net *net, void *listener, void **comm)
{
	void *offload = NULL;
	int result;

	*comm = JUNK_POINTER;
	if (net->version >= 7)
		result = net->table->accept.v7(listener, comm, net->bare ? NULL : &offload);
	else
		result = net->table->accept.v6(listener, comm);
	CHECK(!offload);
	return checked_output(result, *comm);
}

int net_close_listen(const struct net *net, void *listener)
{
	return checked(net->table->close_listen(listener));
}

int net_close_comm(const struct end *end)
{
	const struct abi_table *table = end->net.table;

	return checked(end->sends ? table->close_send(end->comm) : table->close_recv(end->comm));
}

int net_reg_mr(const struct end *end, void *data, size_t size, int memory, void **mhandle)
{
	int result;

	*mhandle = JUNK_POINTER;
	if (end->net.version >= 8)
		result = end->net.table->reg_mr.v8(end->comm, data, size, memory, mhandle);
	else
		result = end->net.table->reg_mr.v6(end->comm, data, (int)size, memory, mhandle);
	CHECK(result || *mhandle);
	return checked_output(result, *mhandle);
}

int net_reg_dmabuf(const struct end *end, void *data, size_t size, uint64_t offset, int fd,
		   void **mhandle)
{
	*mhandle = JUNK_POINTER;

	int result = end->net.table->reg_mr_dmabuf(end->comm, data, size, MEMORY_GPU, offset, fd,
						   mhandle);
	CHECK(result || *mhandle);
	return checked_output(result, *mhandle);
}

int net_dereg_mr(const struct end *end, void *mhandle)
{
	return checked(end->net.table->dereg_mr(end->comm, mhandle));
}

int net_isend(const struct end *end, const struct slice *slice, void **request)
{
	const struct abi_table *table = end->net.table;
	int result;

	*request = JUNK_POINTER;
	if (end->net.version >= 10)
		result = table->isend.v10(end->comm, slice->data, slice->size, slice->tag,
					  slice->mhandle, NULL, request);
	else if (end->net.version == 9)
		result = table->isend.v9(end->comm, slice->data, slice->size, slice->tag,
					 slice->mhandle, request);
	else
		result = table->isend.v6(end->comm, slice->data, (int)slice->size, slice->tag,
					 slice->mhandle, request);
	return checked_output(result, *request);
}

static void spread(struct group_arguments *group, int count, const struct slice *slices)
{
	CHECK_INT(count, <=, LENGTH(group->data));
	memset(group, JUNK, sizeof(*group));
	for (int i = 0; i < count; i++) {
		group->data[i] = slices[i].data;
		group->sizes[i] = slices[i].size;
		group->int_sizes[i] = (int)slices[i].size;
		group->tags[i] = slices[i].tag;
		group->mhandles[i] = slices[i].mhandle;
		group->phandles[i] = NULL;
	}
}

int net_irecv(const struct end *end, int count, const struct slice *slices, void **request)
{
	const struct abi_table *table = end->net.table;
	struct group_arguments group;
	int result;

	spread(&group, count, slices);
	*request = end->net.optional_completion ? OPTIONAL_COMPLETION : JUNK_POINTER;
	if (end->net.version >= 10)
		result = table->irecv.v10(end->comm, count, group.data, group.sizes, group.tags,
					  group.mhandles, end->net.bare ? NULL : group.phandles,
					  request);
	else if (end->net.version == 9)
		result = table->irecv.v9(end->comm, count, group.data, group.sizes, group.tags,
					 group.mhandles, request);
	else
		result = table->irecv.v6(end->comm, count, group.data, group.int_sizes, group.tags,
					 group.mhandles, request);
	scribble(&group, sizeof(group));
	return checked_output(result, *request);
}

int net_iflush(const struct end *end, int count, const struct slice *slices, void **request)
{
	struct group_arguments group;

	spread(&group, count, slices);
	*request = JUNK_POINTER;

	int result = end->net.table->iflush(end->comm, count, group.data, group.int_sizes,
					    group.mhandles, request);
	scribble(&group, sizeof(group));
	return checked_output(result, *request);
}

int net_test(const struct net *net, void *request, bool *done, int count, int *sizes)
{
	int flag[2], reported[2 * MAX_GROUP + 1];

	memset(flag, JUNK, sizeof(flag));
	memset(reported, JUNK, sizeof(reported));

	int result = checked(net->table->test(request, flag, count ? reported : NULL));
	CHECK(flag[0] == 0 || flag[0] == 1);
	CHECK(is_junk(&flag[1], sizeof(int)));
	CHECK(is_junk(&reported[count], (LENGTH(reported) - count) * sizeof(int)));
	*done = flag[0];
	for (int i = 0; i < count && *done; i++)
		sizes[i] = reported[i];
	return result;
}
