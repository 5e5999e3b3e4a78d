/* What all interface versions have in common. net.c adapts each version to these. */
#ifndef WEFT_NCCL_PLUGIN_H
#define WEFT_NCCL_PLUGIN_H

#include <nccl/net.h>

#include "transport/api/transport.h"

enum nccl_result plugin_init(nccl_logger logger, int interface);

/*
 * Sets NCCL's variables for a communicator that has chosen weft. Before 2.28 NCCL calls init once,
 * perhaps for a communicator over another network. But every release asks for the properties of the
 * network that it chooses, before it reads the topology and the protocols.
 */
enum nccl_result plugin_serve(void);

/* Whether variables alone may not keep NCCL from an unsafe protocol; and the refusal of that. */
bool plugin_must_watch_for_ll(void);
enum nccl_result plugin_refuse_ll(void);

enum nccl_result plugin_devices(int *count);

/* Whether weft is usable, and NCCL_NET is unset or names it. */
bool plugin_is_the_network(void);

/* NULL, after a warning, unless the index is valid. */
const struct device *plugin_device(int index);

enum nccl_result plugin_listen(const struct communicator *communicator, int device, void *handle,
			       void **listen_comm);
enum nccl_result plugin_connect(const struct communicator *communicator, int device, void *handle,
				void **send_comm);
enum nccl_result plugin_accept(void *listen_comm, void **recv_comm);
enum nccl_result plugin_close(void *comm);
enum nccl_result plugin_close_listen(void *listen_comm);

enum nccl_result plugin_register(void *comm, void *data, size_t size, int type, uint64_t offset,
				 int fd, void **mhandle);
enum nccl_result plugin_deregister(void *comm, void *mhandle);

/* Warns that a call lacked what it names. */
enum nccl_result plugin_refuse(const char *call, const char *what);

/* The internal statuses have NCCL's numbers. */
static inline enum nccl_result result_of(enum status status)
{
	return (enum nccl_result)status;
}

#endif
