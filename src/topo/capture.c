#include "topo/capture.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "topo/cards.h"
#include "topo/loader.h"

enum { MAX_CAPTURE = 16 << 20, MAX_PCI_DEVICES = 4096 };

/* The text is zeroed, and has room for one byte more than the limit. */
static const char *read_text(const char *path, char *text)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return strerror(errno);

	size_t length = fread(text, 1, MAX_CAPTURE + 1, file);
	const char *problem = ferror(file) ? strerror(errno) : NULL;

	fclose(file);
	if (problem)
		return problem;
	if (length > MAX_CAPTURE)
		return "it is larger than 16 MiB";
	return strlen(text) < length ? "it is not text in UTF-8" : NULL;
}

/* hwloc's own parser takes only what hwloc writes: no comments, and no carriage returns. */
static void strip_decoration(char *text)
{
	const char *from = text;

	while (*from) {
		if (!strncmp(from, "<!--", strlen("<!--"))) {
			const char *end = strstr(from, "-->");

			from = end ? end + strlen("-->") : "";
		} else if (*from == '\r') {
			*text++ = '\n';
			from++;
		} else {
			*text++ = *from++;
		}
	}
	*text = '\0';
}

static bool tag_has(const char *tag, const char *text)
{
	return memmem(tag, strcspn(tag + 1, "<"), text, strlen(text));
}

/* hwloc 2.9 crashes on an object that has one of these sets without the other. */
static bool has_sets_in_pairs(const char *text)
{
	for (const char *tag = text; (tag = strstr(tag, "<object")); tag++)
		if (tag_has(tag, " cpuset=") != tag_has(tag, " complete_cpuset=") ||
		    tag_has(tag, " nodeset=") != tag_has(tag, " complete_nodeset="))
			return false;
	return true;
}

static const char *parse(hwloc_topology_t *topology, char *text)
{
	strip_decoration(text);

	const char *root = strstr(text, "<topology");

	if (!root)
		return strstr(text, "<system") ? "it is in NCCL's format, not hwloc's"
					       : "it holds no hwloc topology";
	if (!strstr(root, "</topology>"))
		return "it is cut short";
	if (!has_sets_in_pairs(root))
		return "an object lacks one of cpuset, nodeset and their complete_ forms";
	/* Where its plugins are installed hwloc would parse with libxml2, which has other rules. */
	if (setenv("HWLOC_LIBXML", "0", 1))
		return strerror(errno);
	if (!topology_load(topology, root))
		return "hwloc does not accept it (HWLOC_XML_VERBOSE=1 shows why)";
	if (hwloc_get_nbobjs_by_type(*topology, HWLOC_OBJ_PCI_DEVICE) > MAX_PCI_DEVICES) {
		hwloc_topology_destroy(*topology);
		return "it has more than 4096 PCI devices";
	}
	return NULL;
}

const char *capture_load(hwloc_topology_t *topology, const char *path)
{
	if (topology_library_load())
		return "hwloc 2.1 or newer is needed for that: install libhwloc15, or hwloc-libs";

	char *text = calloc(MAX_CAPTURE + 1, 1);
	const char *problem = text ? read_text(path, text) : strerror(ENOMEM);

	if (text && !problem)
		problem = parse(topology, text);
	free(text);
	return problem;
}

const char *capture_instance_name(hwloc_topology_t topology)
{
	const char *name =
		hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), "DMIProductName");

	return name ? name : "";
}

/* A capture does not record a NIC's speed. Its model tells it, or else its link bounds it. */
static struct nic describe(hwloc_obj_t card)
{
	const struct card_model *model = card_model_of(card);
	hwloc_obj_t interface = card_interface(card, HWLOC_OBJ_OSDEV_OPENFABRICS);
	struct nic nic = { "unnamed", .speed = model ? model->speed : card_link_speed(card) };

	if (!interface)
		interface = card_interface(card, HWLOC_OBJ_OSDEV_NETWORK);
	if (interface && interface->name) {
		text_mask_controls(interface->name);
		nic.name = interface->name;
	}
	memcpy(nic.pci_address, pci_address_of(card).text, sizeof(nic.pci_address));
	return nic;
}

bool capture_list_nics(struct layout *layout)
{
	hwloc_topology_t topology = layout->topology;
	bool uses_verbs = !topology_has_efa_card(topology) && !topology_has_cxi_card(topology);

	layout->nics = calloc(MAX_PCI_DEVICES, sizeof(*layout->nics));
	layout->nic_count = 0;
	layout->can_stripe = true;
	for (hwloc_obj_t card = NULL;
	     layout->nics && (card = hwloc_get_next_pcidev(topology, card));) {
		const struct card_model *model = card_model_of(card);

		if (model || (uses_verbs && card_interface(card, HWLOC_OBJ_OSDEV_OPENFABRICS)))
			layout->nics[layout->nic_count++] = describe(card);
		if (model && !model->can_stripe)
			layout->can_stripe = false;
	}
	return layout->nics;
}
