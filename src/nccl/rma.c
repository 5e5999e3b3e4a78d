/*
 * The exported tables for one-sided operations. Each entry only reshapes its version's arguments.
 */
#include <nccl/rma.h>

#include "nccl/groups.h"
#include "nccl/names.h"
#include "nccl/plugin.h"
#include "nccl/properties.h"

static enum nccl_result devices(int *count)
{
	*count = 0;
	return groups_are_offered() ? plugin_devices(count) : NCCL_SUCCESS;
}

static enum nccl_result get_properties_v11(int device, struct nccl_properties_v11 *properties)
{
	enum nccl_result result = properties_v11(device, properties);

	properties->device_type = NCCL_DEVICE_GIN_PROXY;
	return result;
}

static enum nccl_result get_properties_v12(int device, struct nccl_properties_v12 *properties)
{
	enum nccl_result result = properties_v12(device, properties);

	properties->device_type = NCCL_DEVICE_GIN_PROXY;
	return result;
}

static enum nccl_result get_rma_properties(void *group, struct nccl_rma_properties_v16 *properties)
{
	properties->signal_flushes_all_puts = false;
	return NCCL_SUCCESS;
}

/* Only Gin 12 must do without an instance. */
static enum nccl_result listen_v11(void *instance, int device, void *handle, void **listen_comm)
{
	*listen_comm = NULL;
	return instance ? groups_listen(instance, device, handle, listen_comm)
			: plugin_refuse("listen", "a context");
}

static enum nccl_result connect_v13(void *instance, void *handles[], int ranks, int rank,
				    void *listen_comm, void **group)
{
	return groups_connect(instance, handles, ranks, rank, listen_comm, group, NULL);
}

/* NCCL 2.28 and 2.29 ignore what test and progress return, and never call queryLastError. */
static enum nccl_result connect_v11(void *instance, void *handles[], int ranks, int rank,
				    void *listen_comm, void **group)
{
	enum nccl_result result = connect_v13(instance, handles, ranks, rank, listen_comm, group);

	groups_expect_dropped_errors(*group);
	return result;
}

static enum nccl_result connect_v12(void *instance, void *handles[], int ranks, int rank,
				    int queues, int queue_depth, void *listen_comm, void **group)
{
	return connect_v11(instance, handles, ranks, rank, listen_comm, group);
}

/*
 * All of NCCL's queues to one rank share one order, which keeps every promise that each makes
 * alone. So a context is only its group, and costs nothing.
 */
static enum nccl_result create_context(void *group, void **context)
{
	*context = group;
	return group ? NCCL_SUCCESS : plugin_refuse("createContext", "a group");
}

static enum nccl_result create_context_v11(void *group, int signals, int counters, void **context,
					   struct nccl_device_handle **offload)
{
	return create_context(group, context);
}

static enum nccl_result create_context_v12(void *group, int signals, int counters, int queues,
					   void **context, struct nccl_device_handle **offload)
{
	return create_context(group, context);
}

static enum nccl_result create_context_v13(void *group, struct nccl_gin_config_v13 *config,
					   void **context, struct nccl_device_handle **offload)
{
	return create_context(group, context);
}

static enum nccl_result create_context_v14(void *group, struct nccl_rma_config_v14 *config,
					   void **context)
{
	return create_context(group, context);
}

static enum nccl_result create_context_v17(void *group, struct nccl_rma_config_v17 *config,
					   void **context)
{
	return create_context(group, context);
}

static enum nccl_result destroy_context(void *context)
{
	return NCCL_SUCCESS;
}

static enum nccl_result register_dmabuf_v14(void *group, void *data, size_t size, int type,
					    uint64_t offset, int fd, uint64_t flags, void **window)
{
	struct region_request request = {
		.start = data,
		.length = size,
		.on_gpu = type == NCCL_PTR_CUDA,
		.dmabuf = fd < 0 ? NO_DMABUF : fd,
		.dmabuf_offset = offset,
	};
	uint64_t id;

	*window = NULL;
	if (!group)
		return plugin_refuse("regMrSym", "a group");

	enum nccl_result verdict = type == NCCL_PTR_HOST || type == NCCL_PTR_CUDA
					   ? NCCL_SUCCESS
					   : plugin_refuse("regMrSym", "a valid memory type");
	enum status status = window_register(group, (enum status)verdict, &request,
					     flags & NCCL_MR_SIGNAL_NEVER_RESET, &id);

	*window = (void *)(uintptr_t)id;
	return result_of(status);
}

static enum nccl_result register_v14(void *group, void *data, size_t size, int type, uint64_t flags,
				     void **window)
{
	return register_dmabuf_v14(group, data, size, type, 0, NO_DMABUF, flags, window);
}

static enum nccl_result register_dmabuf_v11(void *group, void *data, size_t size, int type,
					    uint64_t offset, int fd, uint64_t flags, void **window,
					    void **device_window)
{
	enum nccl_result result =
		register_dmabuf_v14(group, data, size, type, offset, fd, flags, window);

	if (device_window)
		*device_window = *window;
	return result;
}

static enum nccl_result register_v11(void *group, void *data, size_t size, int type, uint64_t flags,
				     void **window, void **device_window)
{
	return register_dmabuf_v11(group, data, size, type, 0, NO_DMABUF, flags, window,
				   device_window);
}

/* After a failed set-up NCCL deregisters what it never got. */
static enum nccl_result deregister(void *group, void *window)
{
	if (!window)
		return NCCL_SUCCESS;
	return group ? result_of(window_deregister(group, (uintptr_t)window))
		     : plugin_refuse("deregMrSym", "a group");
}

static ALWAYS_INLINE enum nccl_result start(__typeof__(&group_put) operation, void *group,
					    const struct one_sided *call, void **request)
{
	struct rma_request *started = NULL;
	enum nccl_result result = NCCL_SUCCESS;

	if (unlikely(!group))
		result = plugin_refuse("a one-sided operation", "a context");
	else if (unlikely(operation(group, call, &started)))
		result = groups_report(group);
	*request = started;
	return result;
}

#define PUT_FIELDS                                                    \
	.rank = rank, .local = { (uintptr_t)source, source_offset },  \
	.remote = { (uintptr_t)target, target_offset }, .size = size, \
	.more_follow = flags & NCCL_RMA_AGGREGATE

#define PUT_ARGUMENTS source_offset, source, size, target_offset, target, rank
#define SIGNAL_ARGUMENTS signal_offset, signal, value, op

static enum nccl_result put_v15(void *context, int queue, NCCL_RMA_PUT, uint32_t flags,
				void **request)
{
	return start(group_put, context, &(struct one_sided){ PUT_FIELDS }, request);
}

static enum nccl_result put_v13(void *context, int queue, NCCL_RMA_PUT, void **request)
{
	return put_v15(context, queue, PUT_ARGUMENTS, 0, request);
}

static enum nccl_result put_v12(void *group, NCCL_RMA_PUT, int queue, void **request)
{
	return put_v15(group, queue, PUT_ARGUMENTS, 0, request);
}

static enum nccl_result put_v11(void *group, NCCL_RMA_PUT, void **request)
{
	return put_v15(group, 0, PUT_ARGUMENTS, 0, request);
}

/* Every signal is a strong one. */
static enum nccl_result signal_v15(void *context, int queue, NCCL_RMA_PUT, NCCL_RMA_SIGNAL,
				   bool strong, uint32_t flags, void **request)
{
	const struct one_sided call = {
		PUT_FIELDS,
		.has_signal = true,
		.signal = { (uintptr_t)signal, signal_offset },
		.value = op == NCCL_SIGNAL_INC ? 1 : value,
	};

	if (likely(op == NCCL_SIGNAL_INC || op == NCCL_SIGNAL_ADD))
		return start(group_put, context, &call, request);
	*request = NULL;
	if (context)
		group_refuse(context);
	return plugin_refuse("iputSignal", "a valid operation");
}

static enum nccl_result signal_v14(void *context, int queue, NCCL_RMA_PUT, NCCL_RMA_SIGNAL,
				   bool strong, void **request)
{
	return signal_v15(context, queue, PUT_ARGUMENTS, SIGNAL_ARGUMENTS, strong, 0, request);
}

static enum nccl_result signal_v13(void *context, int queue, NCCL_RMA_PUT, NCCL_RMA_SIGNAL,
				   void **request)
{
	return signal_v15(context, queue, PUT_ARGUMENTS, SIGNAL_ARGUMENTS, true, 0, request);
}

static enum nccl_result signal_v12(void *group, NCCL_RMA_PUT, NCCL_RMA_SIGNAL, int queue,
				   void **request)
{
	return signal_v13(group, queue, PUT_ARGUMENTS, SIGNAL_ARGUMENTS, request);
}

static enum nccl_result signal_v11(void *group, NCCL_RMA_PUT, NCCL_RMA_SIGNAL, void **request)
{
	return signal_v13(group, 0, PUT_ARGUMENTS, SIGNAL_ARGUMENTS, request);
}

static enum nccl_result get_v15(void *context, int queue, NCCL_RMA_GET, uint32_t flags,
				void **request)
{
	const struct one_sided call = {
		.rank = rank,
		.local = { (uintptr_t)local, local_offset },
		.remote = { (uintptr_t)remote, remote_offset },
		.size = size,
		.more_follow = flags & NCCL_RMA_AGGREGATE,
	};

	return start(group_get, context, &call, request);
}

static enum nccl_result get_v13(void *context, int queue, NCCL_RMA_GET, void **request)
{
	return get_v15(context, queue, remote_offset, remote, size, local_offset, local, rank, 0,
		       request);
}

static enum nccl_result flush(void *context, int queue, void *window, uint32_t rank, void **request)
{
	struct rma_request *started = NULL;
	enum nccl_result result = NCCL_SUCCESS;

	if (!context)
		result = plugin_refuse("iflush", "a context");
	else if (group_flush(context, &started))
		result = groups_report(context);
	*request = started;
	return result;
}

static enum nccl_result test(void *group, void *request, int *done)
{
	if (likely(group && request))
		return likely(!group_test(group, request, done)) ? NCCL_SUCCESS
								 : groups_report(group);
	*done = 0;
	return plugin_refuse("test", "a group or a request");
}

static enum nccl_result progress(void *context)
{
	if (unlikely(!context))
		return plugin_refuse("progress", "a context");
	return likely(group_progress(context)) ? NCCL_SUCCESS : groups_report(context);
}

#define IN_ALL_VERSIONS                                                                            \
	.name = network_name, .init = groups_init, .devices = devices, .dereg_mr_sym = deregister, \
	.destroy_context = destroy_context, .close_group = groups_close,                           \
	.close_listen = groups_close_listen, .test = test, .progress = progress,                   \
	.query_last_error = groups_query_last_error, .finalize = groups_finalize

#define IN_GIN IN_ALL_VERSIONS, .reg_mr_sym = register_v11, .reg_mr_sym_dmabuf = register_dmabuf_v11

#define IN_RMA                                                                                 \
	IN_ALL_VERSIONS, .get_properties = get_properties_v12, .listen = listen_v11,           \
			 .reg_mr_sym = register_v14, .reg_mr_sym_dmabuf = register_dmabuf_v14, \
			 .iflush = flush

#define EXPORTED __attribute__((visibility("default")))

EXPORTED struct nccl_gin_v11 ncclGinPlugin_v11 = {
	IN_GIN,
	.get_properties = get_properties_v11,
	.listen = listen_v11,
	.connect = connect_v11,
	.create_context = create_context_v11,
	.iput = put_v11,
	.iput_signal = signal_v11,
};

EXPORTED struct nccl_gin_v12 ncclGinPlugin_v12 = {
	IN_GIN,
	.get_properties = get_properties_v11,
	.listen = groups_listen,
	.connect = connect_v12,
	.create_context = create_context_v12,
	.iput = put_v12,
	.iput_signal = signal_v12,
};

EXPORTED struct nccl_gin_v13 ncclGinPlugin_v13 = {
	IN_GIN,
	.get_properties = get_properties_v12,
	.listen = listen_v11,
	.connect = connect_v13,
	.create_context = create_context_v13,
	.iput = put_v13,
	.iput_signal = signal_v13,
	.iget = get_v13,
	.iflush = flush,
};

EXPORTED struct nccl_rma_v14 ncclRmaPlugin_v14 = {
	IN_RMA,          .connect = connect_v13,    .create_context = create_context_v14,
	.iput = put_v13, .iput_signal = signal_v14, .iget = get_v13,
};

EXPORTED struct nccl_rma_v15 ncclRmaPlugin_v15 = {
	IN_RMA,          .connect = connect_v13,    .create_context = create_context_v14,
	.iput = put_v15, .iput_signal = signal_v15, .iget = get_v15,
};

EXPORTED struct nccl_rma_v17 ncclRmaPlugin_v17 = {
	IN_RMA,
	.get_rma_properties = get_rma_properties,
	.connect = groups_connect,
	.create_context = create_context_v17,
	.iput = put_v15,
	.iput_signal = signal_v15,
	.iget = get_v15,
};
