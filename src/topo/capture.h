/* Another machine, from the XML that lstopo wrote there. */
#ifndef WEFT_TOPO_CAPTURE_H
#define WEFT_TOPO_CAPTURE_H

#include "topo/groups.h"

/* Returns NULL, or what is wrong with the file. It changes the environment: not for the plugin. */
const char *capture_load(hwloc_topology_t *topology, const char *path);

/* The instance type that it records; empty if it has none. */
const char *capture_instance_name(hwloc_topology_t topology);

/*
 * Fills in the NICs that libfabric would list there, and whether they can stripe. Their names
 * belong to the topology. False without memory.
 */
bool capture_list_nics(struct layout *layout);

#endif
