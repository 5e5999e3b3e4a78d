/* The PCI tree, as hwloc sees it. */
#ifndef WEFT_TOPO_TREE_H
#define WEFT_TOPO_TREE_H

#include <hwloc.h>
#include <stdbool.h>

enum { NO_NUMA_NODE = -1 };

/* Loads the tree of this machine, or of the text of an hwloc XML capture. False with errno set. */
bool topology_load(hwloc_topology_t *topology, const char *xml);

struct pci_address {
	char text[24]; /* "0000:4f:00.0" */
};

/* Of a device or a PCI bridge. The result lasts to the end of the calling expression. */
struct pci_address pci_address_of(hwloc_obj_t object);

/* NULL if there is no such device, or no topology. */
hwloc_obj_t pci_device_at(hwloc_topology_t topology, const char *address);

bool is_gpu(hwloc_obj_t object);
bool is_host_bridge(hwloc_obj_t object);

/* The GPUs below an object, in bus order: the first, or the one after `previous`. */
hwloc_obj_t next_gpu_below(hwloc_topology_t topology, hwloc_obj_t above, hwloc_obj_t previous);
int count_gpus_below(hwloc_topology_t topology, hwloc_obj_t above);

/* The upstream port of the switch that an object is plugged into; NULL if it hangs from the CPU. */
hwloc_obj_t switch_above(hwloc_obj_t object);

int numa_node_of(hwloc_topology_t topology, hwloc_obj_t object);

#endif
