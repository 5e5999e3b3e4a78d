/* Follows each EFA card up from the PCI bus to libibverbs, and names the first layer that fails. */
#ifndef WEFT_CLI_DOCTOR_EFA_H
#define WEFT_CLI_DOCTOR_EFA_H

#include "topo/tree.h"

struct efa_census {
	int on_bus, withheld, working;
	bool lacks_rdma;
};

/* The topology may be NULL. */
struct efa_census efa_check(hwloc_topology_t topology);

#endif
