#ifndef WEFT_HOST_GROUPING_H
#define WEFT_HOST_GROUPING_H

#include "host/host.h"
#include "topo/cards.h"
#include "topo/groups.h"

/*
 * Fills in the devices of a host whose provider is known, and the topology that NCCL needs for
 * them. hwloc's topology may be NULL.
 */
enum status devices_make(struct host *host, hwloc_topology_t topology);

/* Groups the host's NICs. False without memory. Either way the caller frees both arrays. */
bool devices_lay_out(const struct host *host, hwloc_topology_t topology, struct layout *layout);

#endif
