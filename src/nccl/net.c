/* The exported tables. Each entry only reshapes its version's arguments. */
#include "host/host.h"
#include "nccl/context.h"
#include "nccl/names.h"
#include "nccl/plugin.h"
#include "nccl/profiler.h"
#include "nccl/properties.h"

static void adapt_tables(nccl_profiler profiler);

static enum nccl_result init_v6(nccl_logger logger)
{
	return plugin_init(logger, 6);
}

static enum nccl_result init_v7(nccl_logger logger)
{
	return plugin_init(logger, 7);
}

static enum nccl_result init_v8(nccl_logger logger)
{
	return plugin_init(logger, 8);
}

static enum nccl_result init_as(int version, nccl_logger logger, nccl_profiler profiler)
{
	enum nccl_result result = plugin_init(logger, version);

	if (!result)
		adapt_tables(profiler);
	return result;
}

static enum nccl_result init_v9(nccl_logger logger)
{
	return plugin_init(logger, 9);
}

static enum nccl_result init_v10(nccl_logger logger, nccl_profiler profiler)
{
	return init_as(10, logger, profiler);
}

static enum nccl_result init_v11(void **context, uint64_t comm_id, struct nccl_comm_config *config,
				 nccl_logger logger, nccl_profiler profiler)
{
	enum nccl_result result = init_as(11, logger, profiler);

	*context = NULL; /* After a failure NCCL may hand it to another network. */
	return result ? result : context_open(context, comm_id, config);
}

static enum nccl_result listen_as(int version, int device, void *handle, void **listen_comm)
{
	struct communicator communicator = context_of_thread(version, NULL);

	return plugin_listen(&communicator, device, handle, listen_comm);
}

static enum nccl_result listen_v6(int device, void *handle, void **listen_comm)
{
	return listen_as(6, device, handle, listen_comm);
}

static enum nccl_result listen_v9(int device, void *handle, void **listen_comm)
{
	return listen_as(9, device, handle, listen_comm);
}

static enum nccl_result listen_v10(int device, void *handle, void **listen_comm)
{
	return listen_as(10, device, handle, listen_comm);
}

static enum nccl_result listen_v11(void *context, int device, void *handle, void **listen_comm)
{
	struct communicator communicator = context_communicator(context);

	return plugin_listen(context ? &communicator : NULL, device, handle, listen_comm);
}

static enum nccl_result connect_v6(int device, void *handle, void **send_comm)
{
	struct communicator communicator = context_of_thread(6, NULL);

	return plugin_connect(&communicator, device, handle, send_comm);
}

static enum nccl_result connect_v7(int device, void *handle, void **send_comm,
				   struct nccl_device_handle **offload)
{
	return connect_v6(device, handle, send_comm);
}

static enum nccl_result connect_v10(int device, struct nccl_comm_config *config, void *handle,
				    void **send_comm, struct nccl_device_handle **offload)
{
	struct communicator communicator = context_of_thread(10, config);

	return plugin_connect(&communicator, device, handle, send_comm);
}

static enum nccl_result connect_v9(int device, void *handle, void **send_comm,
				   struct nccl_device_handle **offload)
{
	struct communicator communicator = context_of_thread(9, NULL);

	return plugin_connect(&communicator, device, handle, send_comm);
}

static enum nccl_result connect_v11(void *context, int device, void *handle, void **send_comm,
				    struct nccl_device_handle **offload)
{
	struct communicator communicator = context_communicator(context);

	return plugin_connect(context ? &communicator : NULL, device, handle, send_comm);
}

static enum nccl_result accept_v7(void *listen_comm, void **recv_comm,
				  struct nccl_device_handle **offload)
{
	return plugin_accept(listen_comm, recv_comm);
}

static enum nccl_result register_v8(void *comm, void *data, size_t size, int type, void **mhandle)
{
	return plugin_register(comm, data, size, type, 0, NO_DMABUF, mhandle);
}

/* Here and below, a negative size becomes one that is too large for anything. */
static enum nccl_result register_v6(void *comm, void *data, int size, int type, void **mhandle)
{
	return register_v8(comm, data, (size_t)size, type, mhandle);
}

static enum nccl_result send_v10(void *comm, void *data, size_t size, int tag, void *mhandle,
				 void *profile, void **request)
{
	if (likely(comm))
		return result_of(
			transport_send(comm, data, size, tag, (uintptr_t)mhandle, request));
	*request = NULL;
	return plugin_refuse("isend", "a connection");
}

static enum nccl_result send_v9(void *comm, void *data, size_t size, int tag, void *mhandle,
				void **request)
{
	return send_v10(comm, data, size, tag, mhandle, NULL, request);
}

static enum nccl_result send_v6(void *comm, void *data, int size, int tag, void *mhandle,
				void **request)
{
	return send_v10(comm, data, (size_t)size, tag, mhandle, NULL, request);
}

static inline bool is_group(const void *comm, int count)
{
	return comm && (count == 1 || (count > 1 && count <= MAX_GROUP &&
				       host_get()->provider.protocol == PROTOCOL_WRITE));
}

static enum nccl_result refuse_group(const char *call, void **request)
{
	*request = NULL;
	return plugin_refuse(call,
			     "a connection, or with a number of buffers outside 1 to maxRecvs");
}

static NEVER_INLINE enum nccl_result receive_group(void *comm, int count, void **data,
						   const size_t *sizes, const int *tags,
						   void **mhandles, void **request)
{
	struct buffer buffers[MAX_GROUP];

	if (unlikely(!is_group(comm, count)))
		return refuse_group("irecv", request);
	for (int i = 0; i < count; i++)
		buffers[i] = (struct buffer){ data[i], sizes[i], (uintptr_t)mhandles[i], tags[i] };
	return result_of(transport_receive_group(comm, buffers, count, request));
}

/* NCCL's marker for an optional completion, in *request, is ignored: every receive completes. */
static enum nccl_result receive_v9(void *comm, int count, void **data, size_t *sizes, int *tags,
				   void **mhandles, void **request)
{
	if (unlikely(count != 1 || !comm))
		return receive_group(comm, count, data, sizes, tags, mhandles, request);
	return result_of(
		transport_receive(comm, request, *data, *sizes, *tags, (uintptr_t)*mhandles));
}

static enum nccl_result receive_v10(void *comm, int count, void **data, size_t *sizes, int *tags,
				    void **mhandles, void **profiles, void **request)
{
	return receive_v9(comm, count, data, sizes, tags, mhandles, request);
}

static enum nccl_result receive_v6(void *comm, int count, void **data, int *sizes, int *tags,
				   void **mhandles, void **request)
{
	if (count != 1)
		return refuse_group("irecv", request);
	return receive_v9(comm, 1, data, &(size_t){ (size_t)sizes[0] }, tags, mhandles, request);
}

static enum nccl_result flush(void *comm, int count, void **data, int *sizes, void **mhandles,
			      void **request)
{
	struct buffer buffers[MAX_GROUP];
	struct request *started;

	if (unlikely(!is_group(comm, count)))
		return refuse_group("iflush", request);
	if (unlikely(!host_get()->settings.flush)) {
		*request = NULL;
		return NCCL_SUCCESS;
	}
	for (int i = 0; i < count; i++)
		buffers[i] =
			(struct buffer){ data[i], (size_t)sizes[i], (uintptr_t)mhandles[i], 0 };

	enum status status = transport_flush(comm, buffers, count, &started);

	*request = started;
	return result_of(status);
}

static enum nccl_result test(void *request, int *done, int *sizes)
{
	if (likely(request))
		return result_of(transport_test(request, done, sizes));
	*done = 0;
	return plugin_refuse("test", "a request");
}

static enum nccl_result send_profiled(void *comm, void *data, size_t size, int tag, void *mhandle,
				      void *profile, void **request)
{
	enum nccl_result result = send_v9(comm, data, size, tag, mhandle, request);
	struct profiled_post post = { WEFT_PROFILER_SEND, comm, 1, &size, &tag, &profile };

	*request = profiler_follow(*request, &post);
	return result;
}

static enum nccl_result receive_profiled(void *comm, int count, void **data, size_t *sizes,
					 int *tags, void **mhandles, void **profiles,
					 void **request)
{
	enum nccl_result result = receive_v9(comm, count, data, sizes, tags, mhandles, request);
	struct profiled_post post = { WEFT_PROFILER_RECEIVE, comm, count, sizes, tags, profiles };

	*request = profiler_follow(*request, &post);
	return result;
}

static enum nccl_result test_profiled(void *request, int *done, int *sizes)
{
	return request ? profiler_test(request, done, sizes) : test(request, done, sizes);
}

static enum nccl_result close_profiled(void *comm)
{
	profiler_forget(comm);
	return plugin_close(comm);
}

enum { OPTIONAL_COMPLETION = 1 };

static __typeof__(&receive_v10) receive_any;

/* NCCL marks a completion as optional in LL and LL128 alone. */
static enum nccl_result receive_unless_ll(void *comm, int count, void **data, size_t *sizes,
					  int *tags, void **mhandles, void **profiles,
					  void **request)
{
	if ((uintptr_t)*request != OPTIONAL_COMPLETION)
		return receive_any(comm, count, data, sizes, tags, mhandles, profiles, request);
	*request = NULL;
	return plugin_refuse_ll();
}

/* Entries that are not named stay NULL. Devices come ready-made, so none is fused. */
#define IN_ALL_VERSIONS                                                                           \
	.name = network_name, .devices = plugin_devices, .reg_mr_dmabuf = plugin_register,        \
	.dereg_mr = plugin_deregister, .iflush = flush, .test = test, .close_send = plugin_close, \
	.close_recv = plugin_close, .close_listen = plugin_close_listen

#define UP_TO_V8 IN_ALL_VERSIONS, .listen = listen_v6, .isend = send_v6, .irecv = receive_v6

#define FROM_V11                                                                         \
	IN_ALL_VERSIONS, .init = init_v11, .listen = listen_v11, .connect = connect_v11, \
			 .accept = accept_v7, .reg_mr = register_v8, .isend = send_v10,  \
			 .irecv = receive_v10, .finalize = context_close

#define EXPORTED __attribute__((visibility("default")))

EXPORTED struct nccl_net_v6 ncclNetPlugin_v6 = {
	UP_TO_V8,
	.init = init_v6,
	.get_properties = properties_v6,
	.connect = connect_v6,
	.accept = plugin_accept,
	.reg_mr = register_v6,
};

EXPORTED struct nccl_net_v7 ncclNetPlugin_v7 = {
	UP_TO_V8,
	.init = init_v7,
	.get_properties = properties_v7,
	.connect = connect_v7,
	.accept = accept_v7,
	.reg_mr = register_v6,
};

EXPORTED struct nccl_net_v8 ncclNetPlugin_v8 = {
	UP_TO_V8,
	.init = init_v8,
	.get_properties = properties_v8,
	.connect = connect_v7,
	.accept = accept_v7,
	.reg_mr = register_v8,
};

EXPORTED struct nccl_net_v9 ncclNetPlugin_v9 = {
	IN_ALL_VERSIONS,       .init = init_v9,       .get_properties = properties_v9,
	.listen = listen_v9,   .connect = connect_v9, .accept = accept_v7,
	.reg_mr = register_v8, .isend = send_v9,      .irecv = receive_v9,
};

EXPORTED struct nccl_net_v10 ncclNetPlugin_v10 = {
	IN_ALL_VERSIONS,       .init = init_v10,       .get_properties = properties_v9,
	.listen = listen_v10,  .connect = connect_v10, .accept = accept_v7,
	.reg_mr = register_v8, .isend = send_v10,      .irecv = receive_v10,
};

EXPORTED struct nccl_net_v11 ncclNetPlugin_v11 = { FROM_V11, .get_properties = properties_v11 };
EXPORTED struct nccl_net_v12 ncclNetPlugin_v12 = { FROM_V11, .get_properties = properties_v12 };

#define PROFILE(table)                                                    \
	((table).isend = send_profiled, (table).irecv = receive_profiled, \
	 (table).test = test_profiled, (table).close_send = (table).close_recv = close_profiled)

/* The first init decides, as no other thread can be using the tables before that has returned. */
static void adapt_tables(nccl_profiler profiler)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool is_decided;

	pthread_mutex_lock(&lock);
	if (!is_decided && profiler_attach(profiler)) {
		PROFILE(ncclNetPlugin_v10);
		PROFILE(ncclNetPlugin_v11);
		PROFILE(ncclNetPlugin_v12);
	}
	if (!is_decided && plugin_must_watch_for_ll()) {
		receive_any = ncclNetPlugin_v10.irecv;
		ncclNetPlugin_v10.irecv = ncclNetPlugin_v11.irecv = ncclNetPlugin_v12.irecv =
			receive_unless_ll;
	}
	is_decided = true;
	pthread_mutex_unlock(&lock);
}
