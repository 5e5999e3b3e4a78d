#include "topo/tree.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

enum { NVIDIA = 0x10de, DISPLAY_CLASS = 0x03 };

bool topology_load(hwloc_topology_t *topology, const char *xml)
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
	/* All processes of a host must see one tree, whichever cores and memory each was given. */
	if (!hwloc_topology_set_flags(*topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) &&
	    !hwloc_topology_set_io_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_ALL) &&
	    (!xml || !hwloc_topology_set_xmlbuffer(*topology, xml, (int)strlen(xml) + 1)) &&
	    !hwloc_topology_load(*topology))
		return true;

	int cause = errno;

	hwloc_topology_destroy(*topology);
	errno = cause;
	return false;
}

struct pci_address pci_address_of(hwloc_obj_t object)
{
	const struct hwloc_pcidev_attr_s *pci = object->type == HWLOC_OBJ_BRIDGE
							? &object->attr->bridge.upstream.pci
							: &object->attr->pcidev;
	struct pci_address address;

	snprintf(address.text, sizeof(address.text), "%04x:%02x:%02x.%x", pci->domain, pci->bus,
		 pci->dev, pci->func);
	return address;
}

hwloc_obj_t pci_device_at(hwloc_topology_t topology, const char *address)
{
	return topology ? hwloc_get_pcidev_by_busidstring(topology, address) : NULL;
}

bool is_gpu(hwloc_obj_t object)
{
	return object->type == HWLOC_OBJ_PCI_DEVICE && object->attr->pcidev.vendor_id == NVIDIA &&
	       object->attr->pcidev.class_id >> 8 == DISPLAY_CLASS;
}

bool is_host_bridge(hwloc_obj_t object)
{
	return object->type == HWLOC_OBJ_BRIDGE &&
	       object->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_HOST;
}

/* hwloc_obj_is_in_subtree compares sets of CPUs, which I/O objects lack. */
static bool is_below(hwloc_obj_t object, hwloc_obj_t above)
{
	while (object && object != above)
		object = object->parent;
	return object;
}

hwloc_obj_t next_gpu_below(hwloc_topology_t topology, hwloc_obj_t above, hwloc_obj_t previous)
{
	for (hwloc_obj_t device = previous; (device = hwloc_get_next_pcidev(topology, device));)
		if (is_gpu(device) && is_below(device, above))
			return device;
	return NULL;
}

int count_gpus_below(hwloc_topology_t topology, hwloc_obj_t above)
{
	int count = 0;

	for (hwloc_obj_t gpu = NULL; (gpu = next_gpu_below(topology, above, gpu));)
		count++;
	return count;
}

static bool is_pci_bridge(hwloc_obj_t object)
{
	return object->type == HWLOC_OBJ_BRIDGE && !is_host_bridge(object);
}

/* A switch shows as two levels of bridges. NCCL counts them in the same way. */
hwloc_obj_t switch_above(hwloc_obj_t object)
{
	hwloc_obj_t port = object->parent;

	return is_pci_bridge(port) && is_pci_bridge(port->parent) ? port->parent : NULL;
}

/* The memory of a GPU can be a node beside the same cores, but has a higher number. */
int numa_node_of(hwloc_topology_t topology, hwloc_obj_t object)
{
	hwloc_const_cpuset_t cores = hwloc_get_non_io_ancestor_obj(topology, object)->cpuset;
	hwloc_obj_t node = NULL, lowest = NULL;

	while ((node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)))
		if (hwloc_bitmap_intersects(cores, node->cpuset) &&
		    (!lowest || node->os_index < lowest->os_index))
			lowest = node;
	return lowest && hwloc_bitmap_isincluded(cores, lowest->cpuset) ? (int)lowest->os_index
									: NO_NUMA_NODE;
}
