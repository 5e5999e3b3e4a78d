/*
 * Any NCCL network plugin, behind one set of calls whatever its interface version.
 * Calls return 0, or -1 once they have complained. "Not yet" is 0 with a NULL result.
 */
#ifndef WEFT_CLI_PERF_PLUGIN_H
#define WEFT_CLI_PERF_PLUGIN_H

#include <stdbool.h>

#include "nccl/rma.h"

enum { PLUGIN_OLDEST_ABI = 6, PLUGIN_NEWEST_ABI = 12, PLUGIN_RMA_ABI = 15 };

struct plugin {
	void *library;
	const char *network;
	int abi;
	void *context;
	/* An entry keeps its place, so an older member serves until its type changes. */
	union {
		struct nccl_net_v6 v6;
		struct nccl_net_v7 v7;
		struct nccl_net_v8 v8;
		struct nccl_net_v9 v9;
		struct nccl_net_v10 v10;
		struct nccl_net_v11 v11;
		struct nccl_net_v12 v12;
	} table;

	int device;
	const char *device_name;
	int ptr_support;
	bool force_flush;

	/* After plugin_open_rma. */
	const struct nccl_rma_v15 *rma;
	void *rma_instance;
};

/* Registered memory, or a part of it. */
struct span {
	void *data;
	size_t size;
	void *mhandle;
};

/* An abi of 0 takes the newest. The plugin's warnings are shown; if verbose, all its lines. */
int plugin_open(struct plugin *plugin, const char *file, int abi, bool verbose);
int plugin_select_device(struct plugin *plugin, int device);
int plugin_finalize(struct plugin *plugin);

/* Starts the table for one-sided operations, on the selected device. group.h makes its calls. */
int plugin_open_rma(struct plugin *plugin, int *max_recvs);

/* Complains, unless the plugin's entry of this name has succeeded. */
int plugin_check(const char *entry, enum nccl_result result);

int plugin_listen(struct plugin *plugin, void *handle, void **listen_comm);
int plugin_connect(struct plugin *plugin, void *handle, void **send_comm);
int plugin_accept(struct plugin *plugin, void *listen_comm, void **recv_comm);
int plugin_close_listen(struct plugin *plugin, void *listen_comm);
int plugin_close_send(struct plugin *plugin, void *send_comm);
int plugin_close_receive(struct plugin *plugin, void *recv_comm);

/* These two set span->mhandle. */
int plugin_register(struct plugin *plugin, void *comm, int type, struct span *span);
int plugin_register_dmabuf(struct plugin *plugin, void *comm, int fd, struct span *span);
int plugin_deregister(struct plugin *plugin, void *comm, void *mhandle);

int plugin_send(struct plugin *plugin, void *comm, struct span span, void **request);
int plugin_receive(struct plugin *plugin, void *comm, struct span span, void **request);
/* Here a NULL request means that nothing is left to do. */
int plugin_flush(struct plugin *plugin, void *comm, struct span span, void **request);
/* size is NULL for a flush. */
int plugin_test(struct plugin *plugin, void *request, int *done, int *size);

#endif
