/* Decides which NICs serve one GPU together. */
#ifndef WEFT_TOPO_GROUPS_H
#define WEFT_TOPO_GROUPS_H

#include <hwloc.h>
#include <stdbool.h>

#include "base/bounds.h"

struct nic_group {
	int count;
	int nics[MAX_RAILS]; /* indices into the caller's list, in bus order */
};

/* Loads the PCI tree of this machine, or of an hwloc XML capture. False with errno set. */
bool topology_load(hwloc_topology_t *topology, const char *capture);

/*
 * NICs go to the GPUs below their nearest PCI bridge that has any, in even shares. A NIC with no
 * such bridge stands alone, as all do without a topology. Each NIC ends up in exactly one group,
 * and the groups are in bus order.
 *
 * `groups` has room for one group per NIC. Returns their number, or -1 without memory.
 */
int groups_form(hwloc_topology_t topology, const char *const *pci_addresses, int count,
		struct nic_group *groups);

bool topology_has_efa_card(hwloc_topology_t topology);

#endif
