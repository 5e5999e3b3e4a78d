#include "cli/doctor/efa.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/report.h"
#include "cli/doctor/stage.h"
#include "cli/doctor/verbs.h"
#include "platform/grant.h"
#include "topo/cards.h"

/* The entry of a sysfs class that belongs to the card. */
static bool find_in_class(const char *class, const char *address, char name[NAME_MAX + 1])
{
	char path[PATH_MAX], card[PATH_MAX];
	bool found = false;

	snprintf(path, sizeof(path), "/sys/class/%s", class);

	DIR *directory = opendir(path);

	if (!directory)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(directory));) {
		snprintf(name, NAME_MAX + 1, "%s", entry->d_name);
		snprintf(path, sizeof(path), "/sys/class/%s/%s/device", class, name);
		found = realpath(path, card) && !strcmp(basename(card), address);
	}
	closedir(directory);
	return found;
}

static bool may_open(const char *address, struct efa_census *census)
{
	char name[NAME_MAX + 1], node[PATH_MAX];
	int error = ENOENT;

	if (find_in_class("infiniband_verbs", address, name)) {
		snprintf(node, sizeof(node), "/dev/infiniband/%s", name);
		error = access(node, R_OK | W_OK) ? errno : 0;
	}
	if (grant_is_withheld(error))
		census->withheld++;
	else if (error)
		report_add(FINDING_NODE_DENIED, "this job has %s, but may not open it: %s.", node,
			   strerror(error));
	return !error;
}

static void check_card(const char *address, struct efa_census *census)
{
	char name[NAME_MAX + 1];

	stage_begin("asking the EFA card at %s", address);
	census->on_bus++;
	if (!find_in_class("infiniband", address, name)) {
		report_add(FINDING_NO_RDMA_DEVICE,
			   "the EFA card at %s is on the PCI bus, but the kernel has no RDMA "
			   "device for it.",
			   address);
		return;
	}
	if (!may_open(address, census))
		return;

	struct verbs_answer answer = verbs_ask(name);

	census->lacks_rdma |= answer.lacks_rdma;
	if (answer.reason)
		report_add(FINDING_VERBS_UNUSABLE, "the kernel has %s, but %s%s%s.", name,
			   answer.reason, answer.error ? ": " : "",
			   answer.error ? strerror(answer.error) : "");
	else if (!answer.port_is_active)
		report_add(FINDING_PORT_DOWN, "the port of %s (%s) is not active.", name, address);
	else
		census->working++;
}

struct efa_census efa_check(hwloc_topology_t topology)
{
	struct efa_census census = { 0 };

	for (hwloc_obj_t card = NULL; topology && (card = hwloc_get_next_pcidev(topology, card));) {
		const struct card_model *model = card_model_of(card);

		if (model && model->is_efa)
			check_card(pci_address_of(card).text, &census);
	}
	if (census.withheld)
		report_add(census.working ? FINDING_PARTLY_GRANTED : FINDING_NOT_GRANTED,
			   "this job was given no /dev/infiniband/uverbs* for %d of the host's %d "
			   "EFA cards.",
			   census.withheld, census.on_bus);
	return census;
}
