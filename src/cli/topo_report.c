#include "cli/topo_report.h"

#include <stdio.h>
#include <string.h>

#include "cli/json.h"
#include "cli/terminal.h"
#include "topo/cards.h"

/* Where a NIC serves. */
struct rail_place {
	int device, rail; /* -1 if nowhere */
};

static struct rail_place place_of(const struct layout *layout, const struct nic *nic)
{
	for (int device = 0; device < layout->group_count; device++)
		for (int rail = 0; rail < layout->groups[device].count; rail++)
			if (&layout->nics[layout->groups[device].nics[rail]] == nic)
				return (struct rail_place){ device, rail };
	return (struct rail_place){ -1, -1 };
}

/* The first NIC of a PCI device, or the one after `previous`. The device NULL has all the rest. */
static const struct nic *next_nic_of(const struct layout *layout, hwloc_obj_t device,
				     const struct nic *previous)
{
	for (int i = previous ? (int)(previous - layout->nics) + 1 : 0; i < layout->nic_count;
	     i++) {
		const char *address = layout->nics[i].pci_address;

		if (device ? !strcmp(address, pci_address_of(device).text)
			   : !pci_device_at(layout->topology, address))
			return &layout->nics[i];
	}
	return NULL;
}

static hwloc_obj_t next_gpu_of(const struct layout *layout, const struct nic_group *group,
			       hwloc_obj_t previous)
{
	return group->bridge ? next_gpu_below(layout->topology, group->bridge, previous) : NULL;
}

/* The drawing leaves out the ports of switches and of host bridges. */
static hwloc_obj_t drawn_parent(hwloc_obj_t object)
{
	hwloc_obj_t above = switch_above(object);

	if (above)
		return above;
	for (above = object->parent; above && !is_host_bridge(above);)
		above = above->parent;
	return above;
}

/* An object is drawn if it has userdata. */
static void mark_branches(const struct layout *layout)
{
	for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(layout->topology, device));)
		if (is_gpu(device) || card_model_of(device) || next_nic_of(layout, device, NULL))
			for (hwloc_obj_t object = device; object; object = drawn_parent(object))
				object->userdata = object;
}

/* In depth-first order, without leaving the subtree. */
static hwloc_obj_t successor(hwloc_obj_t top, hwloc_obj_t object)
{
	if (object->io_first_child)
		return object->io_first_child;
	while (object != top && !object->next_sibling)
		object = object->parent;
	return object == top ? NULL : object->next_sibling;
}

static hwloc_obj_t next_drawn_child(hwloc_obj_t parent, hwloc_obj_t previous)
{
	for (hwloc_obj_t object = previous; (object = successor(parent, object));)
		if (object->userdata && drawn_parent(object) == parent)
			return object;
	return NULL;
}

static void print_nic(const struct layout *layout, const struct nic *nic)
{
	struct rail_place place = place_of(layout, nic);

	printf(" %s, %g Gb/s: ", nic->name, nic->speed / 1000.0);
	if (place.device < 0)
		printf("left out");
	else
		printf("device %d, rail %d", place.device, place.rail);
}

static void print_object(const struct layout *layout, hwloc_obj_t object)
{
	if (object->type == HWLOC_OBJ_BRIDGE) {
		printf("Switch %s\n", pci_address_of(object).text);
		return;
	}
	printf("%s %s", is_gpu(object) ? "GPU" : "NIC", pci_address_of(object).text);

	const struct nic *nic = next_nic_of(layout, object, NULL);

	if (!nic && !is_gpu(object))
		printf(" %sNOT USABLE%s", terminal_colour(COLOUR_BAD),
		       terminal_colour(COLOUR_PLAIN));
	while (nic) {
		print_nic(layout, nic);
		if ((nic = next_nic_of(layout, object, nic)))
			putchar(';');
	}
	putchar('\n');
}

static void draw_children(const struct layout *layout, hwloc_obj_t parent, const char *margin)
{
	for (hwloc_obj_t child = next_drawn_child(parent, parent), next; child; child = next) {
		char deeper[128];

		next = next_drawn_child(parent, child);
		printf("%s%s", margin, next ? "|- " : "`- ");
		print_object(layout, child);
		snprintf(deeper, sizeof(deeper), "%.120s%s", margin, next ? "|  " : "   ");
		draw_children(layout, child, deeper);
	}
}

static void draw_tree(const struct layout *layout)
{
	mark_branches(layout);
	for (hwloc_obj_t top = NULL; (top = hwloc_get_next_bridge(layout->topology, top));) {
		if (!top->userdata || !is_host_bridge(top))
			continue;

		int numa_node = numa_node_of(layout->topology, top);

		printf("\nHost bridge %04x:%02x", top->attr->bridge.downstream.pci.domain,
		       top->attr->bridge.downstream.pci.secondary_bus);
		if (numa_node == NO_NUMA_NODE)
			printf(", on no NUMA node\n");
		else
			printf(", on NUMA node %d\n", numa_node);
		draw_children(layout, top, "");
	}

	const struct nic *nic = next_nic_of(layout, NULL, NULL);

	if (nic)
		printf("\nOutside the PCI tree\n");
	for (const struct nic *next; nic; nic = next) {
		next = next_nic_of(layout, NULL, nic);
		printf("%sNIC", next ? "|- " : "`- ");
		print_nic(layout, nic);
		putchar('\n');
	}
}

static const char *plural(int count)
{
	return count == 1 ? "" : "s";
}

static void print_device(const struct layout *layout, int index)
{
	const struct nic_group *group = &layout->groups[index];
	hwloc_obj_t gpu = next_gpu_of(layout, group, NULL);

	printf("Device %d: %s, %d rail%s", index, layout->nics[group->nics[0]].name, group->count,
	       plural(group->count));
	if (group->missing)
		printf(" %s(SHORT of %d)%s", terminal_colour(COLOUR_BAD), group->missing,
		       terminal_colour(COLOUR_PLAIN));
	printf(", %g Gb/s, %s", group->speed / 1000.0, gpu ? "near GPU" : "near no GPU");
	for (; gpu; gpu = next_gpu_of(layout, group, gpu))
		printf(" %s", pci_address_of(gpu).text);
	putchar('\n');
}

void topo_report_draw(const struct topo_report *report)
{
	const struct layout *layout = &report->layout;
	int gpus = count_gpus_below(layout->topology, hwloc_get_root_obj(layout->topology));

	printf("%s: %d GPU%s, %d usable NIC%s, %d device%s\n",
	       report->instance_name[0] ? report->instance_name : "Unnamed machine", gpus,
	       plural(gpus), layout->nic_count, plural(layout->nic_count), layout->group_count,
	       plural(layout->group_count));
	draw_tree(layout);
	if (!layout->group_count)
		return;
	putchar('\n');
	for (int i = 0; i < layout->group_count; i++)
		print_device(layout, i);
	puts(report->nccl_topology ? "\nweft makes a topology file for NCCL, which --nccl prints."
				   : "\nweft makes no topology file for NCCL.");
}

static void write_index(struct json *json, const char *key, int index)
{
	if (index < 0)
		json_string(json, key, NULL);
	else
		json_integer(json, key, index);
}

/* The device is NULL for a NIC outside the tree. */
static void write_position(struct json *json, hwloc_topology_t topology, hwloc_obj_t device)
{
	write_index(json, "numa_node", device ? numa_node_of(topology, device) : NO_NUMA_NODE);
	json_begin_array(json, "switches");
	while (device && (device = switch_above(device)))
		json_string(json, NULL, pci_address_of(device).text);
	json_end_array(json);
}

static void write_nic(struct json *json, const struct layout *layout, const struct nic *nic)
{
	struct rail_place place = place_of(layout, nic);

	json_begin_object(json, NULL);
	json_string(json, "name", nic->name);
	json_optional_string(json, "pci_address", nic->pci_address);
	write_position(json, layout->topology, pci_device_at(layout->topology, nic->pci_address));
	json_integer(json, "speed_mbps", nic->speed);
	write_index(json, "device", place.device);
	json_end_object(json);
}

static bool is_unusable_card(const struct layout *layout, hwloc_obj_t device)
{
	return card_model_of(device) && !next_nic_of(layout, device, NULL);
}

static bool is_any_gpu(const struct layout *layout, hwloc_obj_t device)
{
	return is_gpu(device);
}

static void write_pci_devices(struct json *json, const char *key, const struct layout *layout,
			      bool (*belongs)(const struct layout *layout, hwloc_obj_t device))
{
	json_begin_array(json, key);
	for (hwloc_obj_t device = NULL;
	     (device = hwloc_get_next_pcidev(layout->topology, device));) {
		if (!belongs(layout, device))
			continue;
		json_begin_object(json, NULL);
		json_string(json, "pci_address", pci_address_of(device).text);
		write_position(json, layout->topology, device);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_device(struct json *json, const struct layout *layout, int index)
{
	const struct nic_group *group = &layout->groups[index];

	json_begin_object(json, NULL);
	json_integer(json, "index", index);
	json_string(json, "name", layout->nics[group->nics[0]].name);
	json_integer(json, "speed_mbps", group->speed);
	json_begin_array(json, "rails");
	for (int rail = 0; rail < group->count; rail++)
		json_string(json, NULL, layout->nics[group->nics[rail]].name);
	json_end_array(json);
	json_integer(json, "missing_rails", group->missing);
	json_begin_array(json, "gpus");
	for (hwloc_obj_t gpu = NULL; (gpu = next_gpu_of(layout, group, gpu));)
		json_string(json, NULL, pci_address_of(gpu).text);
	json_end_array(json);
	json_end_object(json);
}

void topo_report_json(const struct topo_report *report)
{
	const struct layout *layout = &report->layout;
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_optional_string(&json, "instance", report->instance_name);
	json_string(&json, "problem", report->problem);
	write_pci_devices(&json, "gpus", layout, is_any_gpu);
	json_begin_array(&json, "nics");
	for (int i = 0; i < layout->nic_count; i++)
		write_nic(&json, layout, &layout->nics[i]);
	json_end_array(&json);
	write_pci_devices(&json, "unusable_nics", layout, is_unusable_card);
	json_begin_array(&json, "devices");
	for (int i = 0; i < layout->group_count; i++)
		write_device(&json, layout, i);
	json_end_array(&json);
	json_boolean(&json, "makes_nccl_topology", report->nccl_topology);
	json_end_object(&json);
}
