#include "cli/perf/link.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "cli/complain.h"
#include "gpu/gpu.h"

enum { HOPPER = 9 };

/*
 * Under NCCL a context is current whatever the memory, and plugins count on it. So the thread
 * enters a GPU if there is any, and never leaves it.
 */
static int enter_gpu(struct gpu_scope *scope, int ordinal, bool is_required)
{
	const char *problem = gpu_load();
	char address[32];

	if (problem && !is_required)
		return 0;
	if (!HAVE_CUDA)
		return fail("this weft was built without CUDA: configure it --with-cuda=DIR");
	if (problem)
		return fail("--memory cuda needs the CUDA driver: %s", problem);
	if (!gpu_pci_address(ordinal, address, sizeof(address)))
		return fail("there is no GPU %d: check --gpu and CUDA_VISIBLE_DEVICES", ordinal);
	problem = gpu_enter(scope, ordinal);
	return problem ? fail("cannot use GPU %d: %s", ordinal, problem) : 0;
}

/* Read after init, which may set it. */
static bool flush_is_forced(void)
{
	const char *value = getenv("NCCL_NET_FORCE_FLUSH");

	return value && strtol(value, NULL, 0) != 0;
}

/* Follows NCCL's rules for its own GPU buffers. */
static int plan_gpu_memory(struct link *link, const struct gpu_scope *gpu,
			   enum registration *registration)
{
	const struct plugin *plugin = &link->plugin;

	if (plugin->ptr_support & NCCL_PTR_DMABUF && gpu_supports_dmabuf(gpu))
		*registration = REGISTRATION_DMABUF;
	else if (plugin->ptr_support & NCCL_PTR_CUDA)
		*registration = REGISTRATION_CUDA;
	else
		return fail("device %d (%s) cannot reach GPU memory: use --memory host",
			    plugin->device, plugin->device_name);
	link->nccl_would_flush =
		gpu_compute_capability(gpu) < HOPPER || plugin->force_flush || flush_is_forced();
	return 0;
}

int link_start(struct link *link, const struct worker *worker, const struct host_choices *host,
	       const struct run *run, enum registration *registration)
{
	struct gpu_scope gpu = { 0 };

	*link = (struct link){
		.role = worker->role,
		.channel.fd = worker->channel_fd,
		.pulse = worker->pulse,
		.method = run->method,
		.in_flight = run->in_flight,
	};
	pulse_describe(link->pulse, "starting the plugin");
	if (enter_gpu(&gpu, host->gpu, run->memory == MEMORY_CUDA))
		return -1;
	if (plugin_open(&link->plugin, host->plugins[run->plugin], host->abi, host->verbose) ||
	    plugin_select_device(&link->plugin, host->device))
		return -1;
	*registration = REGISTRATION_HOST;
	return run->memory == MEMORY_CUDA ? plan_gpu_memory(link, &gpu, registration) : 0;
}

static int connect_both_ways(struct link *link)
{
	struct plugin *plugin = &link->plugin;
	/* Plugins keep structs in the handle. */
	_Alignas(max_align_t) unsigned char handle[NCCL_HANDLE_SIZE] = { 0 };
	void *listen_comm = NULL;

	pulse_describe(link->pulse, "connecting");
	if (plugin_listen(plugin, handle, &listen_comm) ||
	    channel_swap_handles(&link->channel, plugin->network, handle))
		return -1;
	while (!link->send_comm || !link->recv_comm) {
		if (!link->send_comm && plugin_connect(plugin, handle, &link->send_comm))
			return -1;
		if (!link->recv_comm && plugin_accept(plugin, listen_comm, &link->recv_comm))
			return -1;
		sched_yield();
	}
	return plugin_close_listen(plugin, listen_comm);
}

static int open_group(struct link *link, const struct run *run, enum registration registration)
{
	_Alignas(max_align_t) unsigned char handles[2][NCCL_HANDLE_SIZE] = { 0 };
	unsigned char *own = handles[link->role], *peer = handles[!link->role];
	struct group *group = &link->group;

	pulse_describe(link->pulse, "connecting");
	if (group_listen(group, &link->plugin, own))
		return -1;
	memcpy(peer, own, NCCL_HANDLE_SIZE);
	if (channel_swap_handles(&link->channel, link->plugin.network, peer) ||
	    group_connect(group, (void *[]){ handles[0], handles[1] }, 2, link->role))
		return -1;
	group->depth = run->in_flight;
	link->nccl_would_flush = false; /* A signal vouches for its payload. */
	pulse_describe(link->pulse, "registering memory");
	return group_create_windows(group, registration, run->in_flight, run->largest_size);
}

int link_open(struct link *link, const struct worker *worker, const struct host_choices *host,
	      const struct run *run)
{
	enum registration registration;

	if (link_start(link, worker, host, run, &registration))
		return -1;
	if (link->method == METHOD_PUT)
		return open_group(link, run, registration);
	if (connect_both_ways(link))
		return -1;

	/* With one slot more to send from, no receive slot gets the same payload twice in a row. */
	pulse_describe(link->pulse, "registering memory");
	if (buffer_create(&link->outgoing, registration, run->in_flight + 1, run->largest_size) ||
	    buffer_create(&link->incoming, registration, run->in_flight, run->largest_size) ||
	    buffer_register(&link->outgoing, &link->plugin, link->send_comm))
		return -1;
	return buffer_register(&link->incoming, &link->plugin, link->recv_comm);
}

int link_close(struct link *link)
{
	struct plugin *plugin = &link->plugin;

	pulse_describe(link->pulse, "closing the plugin");
	if (link->method == METHOD_PUT)
		return group_close(&link->group) ? -1 : plugin_finalize(plugin);
	if (plugin_deregister(plugin, link->send_comm, link->outgoing.region.mhandle) ||
	    plugin_deregister(plugin, link->recv_comm, link->incoming.region.mhandle))
		return -1;
	buffer_destroy(&link->outgoing);
	buffer_destroy(&link->incoming);
	if (plugin_close_send(plugin, link->send_comm) ||
	    plugin_close_receive(plugin, link->recv_comm))
		return -1;
	return plugin_finalize(plugin);
}
