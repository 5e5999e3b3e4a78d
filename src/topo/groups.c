#include "topo/groups.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum { NVIDIA = 0x10de, AMAZON = 0x1d0f, DISPLAY_CLASS = 0x03, EFA_FAMILY = 0xefa0 };

struct placed_nic {
	int index;
	const char *address;
	hwloc_obj_t bridge; /* NULL if it has none with a GPU */
	bool grouped;
};

bool topology_load(hwloc_topology_t *topology, const char *capture)
{
	if (hwloc_topology_init(topology))
		return false;
	/*
	 * sysfs tells all that is needed. These would read a database of names, move this thread
	 * from core to core, or start the GPU's runtimes.
	 */
	static const char *const needless[] = { "pci",    "x86", "cuda", "nvml",
						"opencl", "gl",  "rsmi", "levelzero" };

	for (size_t i = 0; i < LENGTH(needless); i++)
		hwloc_topology_set_components(*topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
					      needless[i]);
	if (!hwloc_topology_set_io_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_ALL) &&
	    (!capture || !hwloc_topology_set_xml(*topology, capture)) &&
	    !hwloc_topology_load(*topology))
		return true;

	int cause = errno;

	hwloc_topology_destroy(*topology);
	errno = cause;
	return false;
}

bool topology_has_efa_card(hwloc_topology_t topology)
{
	for (hwloc_obj_t card = NULL; (card = hwloc_get_next_pcidev(topology, card));)
		if (card->attr->pcidev.vendor_id == AMAZON &&
		    (card->attr->pcidev.device_id & ~0xf) == EFA_FAMILY)
			return true;
	return false;
}

static int gpus_below(hwloc_obj_t object)
{
	int count = object->type == HWLOC_OBJ_PCI_DEVICE &&
		    object->attr->pcidev.vendor_id == NVIDIA &&
		    object->attr->pcidev.class_id >> 8 == DISPLAY_CLASS;

	for (hwloc_obj_t child = object->io_first_child; child; child = child->next_sibling)
		count += gpus_below(child);
	return count;
}

static hwloc_obj_t nearest_bridge_with_gpu(hwloc_topology_t topology, const char *address)
{
	hwloc_obj_t nic = topology ? hwloc_get_pcidev_by_busidstring(topology, address) : NULL;

	for (hwloc_obj_t above = nic ? nic->parent : NULL; above && above->type == HWLOC_OBJ_BRIDGE;
	     above = above->parent)
		if (gpus_below(above))
			return above;
	return NULL;
}

static int by_address(const void *left, const void *right)
{
	const struct placed_nic *a = left, *b = right;
	int order = strcmp(a->address, b->address);

	return order ? order : a->index - b->index;
}

/* Groups the first of these NICs with all others at its bridge. Returns the number of groups. */
static int share_out(struct placed_nic *nics, int count, struct nic_group *groups)
{
	hwloc_obj_t bridge = nics[0].bridge;
	int siblings = 0, dealt = 0;

	if (!bridge) {
		groups[0] = (struct nic_group){ 1, { nics[0].index } };
		return 1;
	}
	for (int i = 0; i < count; i++)
		siblings += nics[i].bridge == bridge;

	int gpus = gpus_below(bridge);
	int shares = MAX(MIN(siblings, gpus), DIV_ROUND_UP(siblings, MAX_RAILS));

	memset(groups, 0, (size_t)shares * sizeof(*groups));
	for (int i = 0; i < count; i++) {
		if (nics[i].bridge != bridge)
			continue;

		struct nic_group *group = &groups[dealt++ * shares / siblings];

		group->nics[group->count++] = nics[i].index;
		nics[i].grouped = true;
	}
	return shares;
}

int groups_form(hwloc_topology_t topology, const char *const *pci_addresses, int count,
		struct nic_group *groups)
{
	struct placed_nic *nics = calloc((size_t)count + 1, sizeof(*nics));
	int formed = 0;

	if (!nics)
		return -1;
	for (int i = 0; i < count; i++)
		nics[i] = (struct placed_nic){
			.index = i,
			.address = pci_addresses[i],
			.bridge = nearest_bridge_with_gpu(topology, pci_addresses[i]),
		};
	qsort(nics, (size_t)count, sizeof(*nics), by_address);
	for (int i = 0; i < count; i++)
		if (!nics[i].grouped)
			formed += share_out(&nics[i], count - i, &groups[formed]);
	free(nics);
	return formed;
}
