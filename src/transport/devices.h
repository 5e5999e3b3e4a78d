#ifndef WEFT_TRANSPORT_DEVICES_H
#define WEFT_TRANSPORT_DEVICES_H

#include "topo/groups.h"
#include "transport/host.h"

/* Fills in the devices of a host whose provider is known. The topology may be NULL. */
enum status devices_make(struct host *host, hwloc_topology_t topology);

#endif
