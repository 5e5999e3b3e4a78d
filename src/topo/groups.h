/* Decides which NICs serve one GPU together. docs/topology.md gives the rules. */
#ifndef WEFT_TOPO_GROUPS_H
#define WEFT_TOPO_GROUPS_H

#include <stdint.h>

#include "base/bounds.h"
#include "platform/instance.h"
#include "topo/tree.h"

/* One that the process can use. */
struct nic {
	const char *name;
	char pci_address[sizeof(struct pci_address)]; /* empty if it has none */
	int speed;                                    /* Mbit/s */
};

struct nic_group {
	int count;
	int nics[MAX_RAILS]; /* indices into the layout's NICs, in rail order */
	int missing;         /* how many more it should have */
	int speed;           /* Mbit/s, of all together */
	uint32_t card;       /* see card_identity */
	hwloc_obj_t bridge;  /* the nearest with a GPU below it; NULL if there is none */
};

struct layout {
	hwloc_topology_t topology; /* borrowed; may be NULL */
	const struct instance *instance;
	bool can_stripe; /* if not, each NIC is a group of its own */
	int max_rails;   /* a group leaves out any further NICs */
	struct nic *nics;
	int nic_count;

	struct nic_group *groups;
	int group_count;
};

/*
 * Fills in the groups; false without memory. They depend neither on the order of the NICs nor on
 * which GPUs the process was given, so all processes of a host agree.
 */
bool groups_form(struct layout *layout);

/* The PCI device of a group's rail; NULL if the tree lacks it. */
hwloc_obj_t group_card(const struct layout *layout, const struct nic_group *group, int rail);

#endif
