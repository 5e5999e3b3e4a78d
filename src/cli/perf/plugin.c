#include "cli/perf/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/complain.h"
#include "fabric/loader.h"

static const size_t table_sizes[PLUGIN_NEWEST_ABI + 1] = {
	[6] = sizeof(struct nccl_net_v6),   [7] = sizeof(struct nccl_net_v7),
	[8] = sizeof(struct nccl_net_v8),   [9] = sizeof(struct nccl_net_v9),
	[10] = sizeof(struct nccl_net_v10), [11] = sizeof(struct nccl_net_v11),
	[12] = sizeof(struct nccl_net_v12),
};

static bool show_info;
static uint64_t comm_id; /* of the latest communicator */

__attribute__((format(printf, 5, 6))) static void
show_line(int level, unsigned long subsystems, const char *file, int line, const char *format, ...)
{
	va_list arguments;

	if (level != NCCL_LOG_WARN && !(level == NCCL_LOG_INFO && show_info))
		return;
	va_start(arguments, format);
	vcomplain(level == NCCL_LOG_WARN ? "warning: " : "", format, arguments);
	va_end(arguments);
}

/* What NCCL's callback does when no profiler is loaded. Plugins need not expect NULL. */
static enum nccl_result ignore_event(void **event, int type, void *parent, int64_t id, void *data)
{
	return NCCL_SUCCESS;
}

static const char *result_name(enum nccl_result result)
{
	static const char *const names[] = {
		[NCCL_UNHANDLED_CUDA_ERROR] = "ncclUnhandledCudaError",
		[NCCL_SYSTEM_ERROR] = "ncclSystemError",
		[NCCL_INTERNAL_ERROR] = "ncclInternalError",
		[NCCL_INVALID_ARGUMENT] = "ncclInvalidArgument",
		[NCCL_INVALID_USAGE] = "ncclInvalidUsage",
		[NCCL_REMOTE_ERROR] = "ncclRemoteError",
	};

	return (unsigned)result <= NCCL_REMOTE_ERROR ? names[result] : "an unknown error";
}

int plugin_check(const char *entry, enum nccl_result result)
{
	if (result == NCCL_SUCCESS)
		return 0;
	return fail("the plugin's %s failed with %s (%d)", entry, result_name(result), result);
}

static bool take_table(struct plugin *plugin, void *library, int abi)
{
	char symbol[32];

	snprintf(symbol, sizeof(symbol), "ncclNetPlugin_v%d", abi);

	const void *table = dlsym(library, symbol);

	if (table) {
		plugin->abi = abi;
		memcpy(&plugin->table, table, table_sizes[abi]);
	}
	return table;
}

/* The library stays loaded: many plugins leave threads behind. */
static int load(struct plugin *plugin, const char *file, int abi)
{
	/* Any plugin that links to libfabric then gets the same copy. One that does not needs none.
	 */
	fabric_library_load();

	void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return fail("cannot load the plugin: %s", dlerror());
	plugin->library = library;
	if (abi && !take_table(plugin, library, abi))
		return fail("%s does not export ncclNetPlugin_v%d: check --abi", file, abi);
	for (abi = PLUGIN_NEWEST_ABI; !plugin->abi && abi >= PLUGIN_OLDEST_ABI; abi--)
		take_table(plugin, library, abi);
	if (!plugin->abi)
		return fail(
			"%s is no NCCL network plugin: it exports none of ncclNetPlugin_v%d to v%d",
			file, PLUGIN_OLDEST_ABI, PLUGIN_NEWEST_ABI);
	return 0;
}

static enum nccl_result call_init(struct plugin *plugin)
{
	struct nccl_comm_config config = { .traffic_class = NCCL_UNDEFINED };

	if (plugin->abi >= 11)
		return plugin->table.v11.init(&plugin->context, ++comm_id, &config, show_line,
					      ignore_event);
	if (plugin->abi == 10)
		return plugin->table.v10.init(show_line, ignore_event);
	return plugin->table.v6.init(show_line);
}

int plugin_open(struct plugin *plugin, const char *file, int abi, bool verbose)
{
	*plugin = (struct plugin){ 0 };
	show_info = verbose;
	/* show_line prints warnings, so a plugin need not copy them to standard error. */
	setenv("NCCL_DEBUG", verbose ? "INFO" : "WARN", true);
	if (load(plugin, file, abi))
		return -1;
	plugin->network = plugin->table.v6.name ? plugin->table.v6.name : "";
	if (plugin_check("init", call_init(plugin)))
		return fail("%s cannot run on this host: see --verbose, and 'weft info'", file);
	return 0;
}

int plugin_select_device(struct plugin *plugin, int device)
{
	/* Older versions fill less of it. Up to force_flush, all agree on the layout. */
	struct nccl_properties_v12 properties = { 0 };
	int count = 0;

	if (plugin_check("devices", plugin->table.v6.devices(&count)))
		return -1;
	if (count <= 0)
		return fail("the plugin found no device: see --verbose, and 'weft info'");
	if (device >= count)
		return fail("there is no device %d: the plugin has devices 0 to %d", device,
			    count - 1);
	if (plugin_check("getProperties", plugin->table.v12.get_properties(device, &properties)))
		return -1;

	plugin->device = device;
	plugin->device_name = properties.name ? properties.name : "";
	plugin->ptr_support = properties.ptr_support;
	if (!plugin->table.v6.reg_mr_dmabuf)
		plugin->ptr_support &= ~NCCL_PTR_DMABUF;
	plugin->force_flush = plugin->abi >= 9 && properties.force_flush == 1;
	return 0;
}

int plugin_finalize(struct plugin *plugin)
{
	if (plugin->abi < 11)
		return 0;
	return plugin_check("finalize", plugin->table.v11.finalize(plugin->context));
}

int plugin_open_rma(struct plugin *plugin, int *max_recvs)
{
	const struct nccl_rma_v15 *rma = dlsym(plugin->library, "ncclRmaPlugin_v15");
	struct nccl_properties_v12 properties = { 0 };
	int count = 0;

	if (!rma)
		return fail("the plugin has no one-sided operations: it does not export "
			    "ncclRmaPlugin_v%d",
			    PLUGIN_RMA_ABI);
	if (rma->init(&plugin->rma_instance, comm_id, show_line) || rma->devices(&count) ||
	    plugin->device >= count)
		return fail("the plugin offers no one-sided operations on device %d (%s): see "
			    "--verbose",
			    plugin->device, plugin->device_name);
	if (plugin_check("getProperties", rma->get_properties(plugin->device, &properties)))
		return -1;
	plugin->rma = rma;
	*max_recvs = properties.max_recvs;
	return 0;
}

int plugin_listen(struct plugin *plugin, void *handle, void **listen_comm)
{
	if (plugin->abi >= 11)
		return plugin_check("listen",
				    plugin->table.v11.listen(plugin->context, plugin->device,
							     handle, listen_comm));
	return plugin_check("listen", plugin->table.v6.listen(plugin->device, handle, listen_comm));
}

static enum nccl_result call_connect(struct plugin *plugin, void *handle, void **comm)
{
	struct nccl_comm_config config = { .traffic_class = NCCL_UNDEFINED };
	struct nccl_device_handle *offload = NULL;
	int device = plugin->device;

	if (plugin->abi >= 11)
		return plugin->table.v11.connect(plugin->context, device, handle, comm, &offload);
	if (plugin->abi == 10)
		return plugin->table.v10.connect(device, &config, handle, comm, &offload);
	if (plugin->abi >= 7)
		return plugin->table.v7.connect(device, handle, comm, &offload);
	return plugin->table.v6.connect(device, handle, comm);
}

int plugin_connect(struct plugin *plugin, void *handle, void **send_comm)
{
	return plugin_check("connect", call_connect(plugin, handle, send_comm));
}

int plugin_accept(struct plugin *plugin, void *listen_comm, void **recv_comm)
{
	struct nccl_device_handle *offload = NULL;

	if (plugin->abi >= 7)
		return plugin_check("accept",
				    plugin->table.v7.accept(listen_comm, recv_comm, &offload));
	return plugin_check("accept", plugin->table.v6.accept(listen_comm, recv_comm));
}

int plugin_close_listen(struct plugin *plugin, void *listen_comm)
{
	return plugin_check("closeListen", plugin->table.v6.close_listen(listen_comm));
}

int plugin_close_send(struct plugin *plugin, void *send_comm)
{
	return plugin_check("closeSend", plugin->table.v6.close_send(send_comm));
}

int plugin_close_receive(struct plugin *plugin, void *recv_comm)
{
	return plugin_check("closeRecv", plugin->table.v6.close_recv(recv_comm));
}

int plugin_register(struct plugin *plugin, void *comm, int type, struct span *span)
{
	if (plugin->abi >= 8)
		return plugin_check("regMr", plugin->table.v8.reg_mr(comm, span->data, span->size,
								     type, &span->mhandle));
	if (span->size > INT_MAX)
		return fail("interface v%d cannot register %zu bytes: lower --sizes or --in-flight",
			    plugin->abi, span->size);
	return plugin_check("regMr", plugin->table.v6.reg_mr(comm, span->data, (int)span->size,
							     type, &span->mhandle));
}

int plugin_register_dmabuf(struct plugin *plugin, void *comm, int fd, struct span *span)
{
	return plugin_check("regMrDmaBuf",
			    plugin->table.v6.reg_mr_dmabuf(comm, span->data, span->size,
							   NCCL_PTR_CUDA, 0, fd, &span->mhandle));
}

int plugin_deregister(struct plugin *plugin, void *comm, void *mhandle)
{
	return plugin_check("deregMr", plugin->table.v6.dereg_mr(comm, mhandle));
}

int plugin_send(struct plugin *plugin, void *comm, struct span span, void **request)
{
	const int tag = 0;

	*request = NULL;
	if (plugin->abi >= 10)
		return plugin_check("isend",
				    plugin->table.v10.isend(comm, span.data, span.size, tag,
							    span.mhandle, NULL, request));
	if (plugin->abi == 9)
		return plugin_check("isend", plugin->table.v9.isend(comm, span.data, span.size, tag,
								    span.mhandle, request));
	return plugin_check("isend", plugin->table.v6.isend(comm, span.data, (int)span.size, tag,
							    span.mhandle, request));
}

int plugin_receive(struct plugin *plugin, void *comm, struct span span, void **request)
{
	int tag = 0, size = (int)span.size;
	void *profile = NULL;

	*request = NULL;
	if (plugin->abi >= 10)
		return plugin_check("irecv",
				    plugin->table.v10.irecv(comm, 1, &span.data, &span.size, &tag,
							    &span.mhandle, &profile, request));
	if (plugin->abi == 9)
		return plugin_check("irecv", plugin->table.v9.irecv(comm, 1, &span.data, &span.size,
								    &tag, &span.mhandle, request));
	return plugin_check("irecv", plugin->table.v6.irecv(comm, 1, &span.data, &size, &tag,
							    &span.mhandle, request));
}

int plugin_flush(struct plugin *plugin, void *comm, struct span span, void **request)
{
	int size = (int)span.size;

	*request = NULL;
	return plugin_check("iflush", plugin->table.v6.iflush(comm, 1, &span.data, &size,
							      &span.mhandle, request));
}

int plugin_test(struct plugin *plugin, void *request, int *done, int *size)
{
	return plugin_check("test", plugin->table.v6.test(request, done, size));
}
