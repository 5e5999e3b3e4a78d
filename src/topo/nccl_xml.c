/*
 * NCCL completes the file from sysfs, and drops the branches that a communicator does not use. So
 * it holds only the corrections, and the switches that lead to them.
 */
#include "topo/nccl_xml.h"

#include <assert.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/parse.h"
#include "topo/cards.h"

enum {
	NCCL_NODE_LIMIT = 256, /* for the file and all that NCCL adds for a host's ranks */
	NODES_PER_DEVICE = 3,  /* pci, nic and net */
	NODES_PER_GPU = 7,     /* pci, gpu, a switch, and the links to four NVSwitches */
	MAX_NODE_TEXT = 256,
	MAX_INDENT = 16,
	PCIE_3_SPEED = 126031, /* Mbit/s on 16 lanes, which each generation doubles */
};

/* All zero leaves the link to NCCL. */
struct link {
	int gigatransfers, lanes;
};

/* As AWS describes p4d, whose guest is told nothing about them. */
static const struct link HIDDEN_LINK = { 8, 16 };

struct pci_node {
	hwloc_obj_t object; /* a host bridge stands for the switch that it hides */
	hwloc_obj_t parent; /* NULL directly below the CPU */
	int numa_node;
	struct link link;
};

struct document {
	const struct layout *layout;
	/* The counts go on past the limit. */
	struct pci_node nodes[NCCL_NODE_LIMIT];
	int node_count;
	int numa_nodes[NCCL_NODE_LIMIT];
	int numa_count;
	char *text;
	size_t length, capacity;
};

static void add_numa_node(struct document *document, int numa_node)
{
	for (int i = 0; i < MIN(document->numa_count, NCCL_NODE_LIMIT); i++)
		if (document->numa_nodes[i] == numa_node)
			return;
	if (document->numa_count < NCCL_NODE_LIMIT)
		document->numa_nodes[document->numa_count] = numa_node;
	document->numa_count++;
}

static void add_node(struct document *document, struct pci_node node)
{
	for (int i = 0; i < MIN(document->node_count, NCCL_NODE_LIMIT); i++)
		if (document->nodes[i].object == node.object)
			return;
	if (document->node_count < NCCL_NODE_LIMIT)
		document->nodes[document->node_count] = node;
	document->node_count++;
	add_numa_node(document, node.numa_node);
}

static struct link link_that_carries(int speed)
{
	struct link link = { 8, 16 };

	for (int carried = PCIE_3_SPEED; carried < speed; carried *= 2)
		if (link.gigatransfers < 64)
			link.gigatransfers *= 2;
		else
			link.lanes *= 2;
	return link;
}

/*
 * NCCL sees a group as its first NIC, and holds it to that NIC's link. So that NIC gets a link for
 * all of them, straight to the switch that they share with the GPU. The GPU's link still counts.
 */
static void widen_link(struct document *document, const struct nic_group *group)
{
	const struct layout *layout = document->layout;
	hwloc_obj_t first = group_card(layout, group, 0), above = switch_above(first);
	int numa_node = numa_node_of(layout->topology, first), speed = 0;

	for (int rail = 0; rail < group->count; rail++) {
		int link = card_link_speed(group_card(layout, group, rail));

		speed += MIN(layout->nics[group->nics[rail]].speed, link ? link : INT_MAX);
	}
	speed = MIN(speed, group->speed);
	if (speed <= card_link_speed(first))
		return;
	while (above && !next_gpu_below(layout->topology, above, NULL))
		above = switch_above(above);
	add_node(document, (struct pci_node){ first, above, numa_node, link_that_carries(speed) });
	for (; above; above = switch_above(above))
		add_node(document,
			 (struct pci_node){ above, switch_above(above), .numa_node = numa_node });
}

/* Without a switch between them, NCCL would not use GPUDirect. */
static void reveal_switch(struct document *document, hwloc_obj_t bridge, hwloc_obj_t card)
{
	hwloc_topology_t topology = document->layout->topology;
	int numa_node = numa_node_of(topology, bridge);

	add_node(document, (struct pci_node){ bridge, NULL, numa_node, HIDDEN_LINK });
	add_node(document, (struct pci_node){ card, bridge, numa_node, HIDDEN_LINK });
	for (hwloc_obj_t gpu = NULL; (gpu = next_gpu_below(topology, bridge, gpu));)
		add_node(document, (struct pci_node){ gpu, bridge, numa_node, HIDDEN_LINK });
}

static void reveal_numa_nodes(struct document *document, hwloc_obj_t bridge, hwloc_obj_t card)
{
	hwloc_topology_t topology = document->layout->topology;
	int gpus = document->layout->instance->gpus, index = 0;

	/* Only their order tells the GPUs apart. */
	if (numa_node_of(topology, bridge) != NO_NUMA_NODE ||
	    count_gpus_below(topology, bridge) != gpus)
		return;
	for (hwloc_obj_t gpu = NULL; (gpu = next_gpu_below(topology, bridge, gpu)); index++)
		add_node(document, (struct pci_node){ gpu, .numa_node = index >= gpus / 2 });
	add_node(document, (struct pci_node){ card, .numa_node = 1 });
}

static void correct(struct document *document, const struct nic_group *group)
{
	enum hidden_layout hidden = document->layout->instance->layout;
	hwloc_obj_t card = group_card(document->layout, group, 0);
	bool is_flat = is_host_bridge(card->parent) && card->parent == group->bridge &&
		       card_model_of(card);

	if (is_flat && hidden == HIDES_SWITCHES)
		reveal_switch(document, group->bridge, card);
	else if (is_flat && hidden == HIDES_NUMA_NODES)
		reveal_numa_nodes(document, group->bridge, card);
	else if (group->count > 1)
		widen_link(document, group);
}

/* NCCL 2.21 to 2.26 take a CPU that the file leaves out for one of another host. */
static void add_other_numa_nodes(struct document *document)
{
	hwloc_topology_t topology = document->layout->topology;

	for (hwloc_obj_t bridge = NULL; (bridge = hwloc_get_next_bridge(topology, bridge));)
		if (is_host_bridge(bridge))
			add_numa_node(document, numa_node_of(topology, bridge));
	add_numa_node(document, NO_NUMA_NODE);
}

__attribute__((format(printf, 2, 3))) static void put(struct document *document, const char *format,
						      ...)
{
	va_list arguments;

	va_start(arguments, format);
	document->length +=
		(size_t)vsnprintf(document->text + document->length,
				  document->capacity - document->length, format, arguments);
	va_end(arguments);
	assert(document->length < document->capacity);
}

static bool has_children(const struct document *document, hwloc_obj_t parent)
{
	for (int i = 0; i < document->node_count; i++)
		if (document->nodes[i].parent == parent)
			return true;
	return false;
}

static void put_nodes(struct document *document, int numa_node, hwloc_obj_t parent, int indent)
{
	for (int i = 0; i < document->node_count; i++) {
		const struct pci_node *node = &document->nodes[i];

		if (node->numa_node != numa_node || node->parent != parent)
			continue;
		if (is_host_bridge(node->object))
			put(document, "%*s<pci busid=\"ffff:%02x:00.0\" class=\"0x060400\"", indent,
			    "", node->object->attr->bridge.downstream.pci.secondary_bus);
		else
			put(document, "%*s<pci busid=\"%s\"", indent, "",
			    pci_address_of(node->object).text);
		if (node->link.lanes)
			put(document, " link_speed=\"%d.0 GT/s PCIe\" link_width=\"%d\"",
			    node->link.gigatransfers, node->link.lanes);
		if (!has_children(document, node->object)) {
			put(document, "/>\n");
			continue;
		}
		put(document, ">\n");
		put_nodes(document, numa_node, node->object, MIN(indent + 2, MAX_INDENT));
		put(document, "%*s</pci>\n", indent, "");
	}
}

static const char *processor_info(hwloc_topology_t topology, const char *name)
{
	hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
	const char *value = package ? hwloc_obj_get_info_by_name(package, name) : NULL;

	if (!value)
		value = hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), name);
	return value ? value : "";
}

/*
 * NCCL fills these in only above a PCI device that it uses. But it hangs a virtual interface from
 * the first CPU, and fails if that one lacks them: so would a child process that runs on sockets.
 */
static void put_processor(struct document *document)
{
	hwloc_topology_t topology = document->layout->topology;
	const char *architecture = processor_info(topology, "Architecture");
	const char *vendor = processor_info(topology, "CPUVendor");
	uint64_t family, model;

	if (!strcmp(architecture, "aarch64"))
		put(document, " arch=\"arm64\"");
	else if (!strcmp(architecture, "x86_64") &&
		 (!strcmp(vendor, "GenuineIntel") || !strcmp(vendor, "AuthenticAMD")) &&
		 parse_number(processor_info(topology, "CPUFamilyNumber"), &family) &&
		 parse_number(processor_info(topology, "CPUModelNumber"), &model))
		put(document, " arch=\"x86_64\" vendor=\"%s\" familyid=\"%d\" modelid=\"%d\"",
		    vendor, (uint16_t)family, (uint16_t)model);
}

static bool fits(const struct document *document)
{
	const struct layout *layout = document->layout;
	int gpus = count_gpus_below(layout->topology, hwloc_get_root_obj(layout->topology));
	int nodes = 1 + document->numa_count + document->node_count +
		    layout->group_count * NODES_PER_DEVICE + gpus * NODES_PER_GPU;

	if (nodes > NCCL_NODE_LIMIT)
		log_warn("a topology of %d GPUs and %d devices could exceed NCCL's limit of %d "
			 "nodes, so NCCL gets none, and will underrate the NICs. Fix: describe the "
			 "part that the job uses in a file, and name it in NCCL_TOPO_FILE.",
			 gpus, layout->group_count, NCCL_NODE_LIMIT);
	return nodes <= NCCL_NODE_LIMIT;
}

static bool write_text(struct document *document)
{
	document->capacity =
		(size_t)(1 + document->numa_count + document->node_count) * MAX_NODE_TEXT;
	document->text = malloc(document->capacity);
	if (!document->text)
		return false;
	put(document, "<system version=\"1\">\n");
	for (int i = 0; i < document->numa_count; i++) {
		put(document, "  <cpu numaid=\"%d\"", document->numa_nodes[i]);
		put_processor(document);
		put(document, ">\n");
		put_nodes(document, document->numa_nodes[i], NULL, 4);
		put(document, "  </cpu>\n");
	}
	put(document, "</system>\n");
	return true;
}

bool nccl_xml_make(const struct layout *layout, char **xml)
{
	struct document document = { .layout = layout };

	*xml = NULL;
	for (int i = 0; i < layout->group_count; i++)
		if (layout->groups[i].bridge)
			correct(&document, &layout->groups[i]);
	if (!document.node_count)
		return true;
	add_other_numa_nodes(&document);
	if (fits(&document) && !write_text(&document))
		return false;
	*xml = document.text;
	return true;
}
