#include "topo/cards.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

enum { MELLANOX = 0x15b3 };

static const struct card_model *find_model(unsigned long vendor, unsigned long device)
{
	const struct card_model *end = builtin_card_models + builtin_card_model_count;

	for (const struct card_model *model = builtin_card_models; model < end; model++)
		if (vendor == model->vendor && device >= model->first_device &&
		    device <= model->last_device)
			return model;
	return NULL;
}

const struct card_model *card_model_of(hwloc_obj_t device)
{
	return device && device->type == HWLOC_OBJ_PCI_DEVICE
		       ? find_model(device->attr->pcidev.vendor_id, device->attr->pcidev.device_id)
		       : NULL;
}

static unsigned long read_id(const char *address, const char *file)
{
	char path[96], id[16];

	snprintf(path, sizeof(path), PCI_DEVICES "/%.32s/%s", address, file);
	return text_read_line(path, id, sizeof(id)) ? strtoul(id, NULL, 16) : 0;
}

bool bus_has_card(void)
{
	DIR *bus = opendir(PCI_DEVICES);
	bool found = false;

	if (!bus)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(bus));)
		found = find_model(read_id(entry->d_name, "vendor"),
				   read_id(entry->d_name, "device"));
	closedir(bus);
	return found;
}

static bool has_card(hwloc_topology_t topology, bool efa)
{
	for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology, device));) {
		const struct card_model *model = card_model_of(device);

		if (model && model->is_efa == efa)
			return true;
	}
	return false;
}

bool topology_has_efa_card(hwloc_topology_t topology)
{
	return has_card(topology, true);
}

bool topology_has_cxi_card(hwloc_topology_t topology)
{
	return has_card(topology, false);
}

bool card_is_connectx(hwloc_obj_t device)
{
	return device && device->attr->pcidev.vendor_id == MELLANOX;
}

hwloc_obj_t card_interface(hwloc_obj_t device, hwloc_obj_osdev_type_t type)
{
	for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling)
		if (child->type == HWLOC_OBJ_OS_DEVICE && child->attr->osdev.type == type)
			return child;
	return NULL;
}

/*
 * An EFA device's GUID, such as "0123:4567:0000:4f01", ends with the domain and bus of its
 * physical card, and then a byte that numbers the function. Returns that half, or 0.
 */
static uint32_t place_on_card(hwloc_obj_t device)
{
	hwloc_obj_t rdma = device ? card_interface(device, HWLOC_OBJ_OSDEV_OPENFABRICS) : NULL;
	const char *text = rdma ? hwloc_obj_get_info_by_name(rdma, "NodeGUID") : NULL;
	uint32_t place = 0;

	for (int word = 0; text && word < 4; word++) {
		char *end;

		place = place << 16 | (uint16_t)strtoul(text, &end, 16);
		if (end != text + 4 || *end != (word < 3 ? ':' : '\0'))
			return 0;
		text = end + 1;
	}
	return place;
}

int card_function(hwloc_obj_t device)
{
	uint32_t place = place_on_card(device);

	return place ? (int)(place & 0xff) : -1;
}

uint32_t card_identity(hwloc_obj_t device)
{
	const struct card_model *model = card_model_of(device);

	return model && model->guid_names_card ? place_on_card(device) >> 8 : 0;
}

int card_link_speed(hwloc_obj_t device)
{
	float gigabytes = device->attr->pcidev.linkspeed;

	/* A capture may hold any number. */
	return gigabytes > 0 && gigabytes < 10000 ? (int)(gigabytes * 8000) : 0;
}
