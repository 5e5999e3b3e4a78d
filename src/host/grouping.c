/* Turns the provider's NICs into the devices that NCCL sees. */
#include "host/grouping.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "topo/nccl_xml.h"
#include "topo/shortfall.h"

bool devices_lay_out(const struct host *host, hwloc_topology_t topology, struct layout *layout)
{
	const struct provider *provider = &host->provider;

	*layout = (struct layout){
		.topology = topology,
		.instance = host->instance,
		/* The tagged protocol cannot, so NCCL is shown every NIC and spreads the load. */
		.can_stripe = provider->protocol == PROTOCOL_WRITE,
		.max_rails = (int)host->settings.max_rails,
		.nics = calloc((size_t)provider->rail_count, sizeof(*layout->nics)),
		.nic_count = provider->rail_count,
	};
	if (!layout->nics)
		return false;
	for (int i = 0; i < provider->rail_count; i++) {
		const struct rail *rail = &provider->rails[i];
		struct nic *nic = &layout->nics[i];

		*nic = (struct nic){ rail->name, .speed = rail->speed };
		snprintf(nic->pci_address, sizeof(nic->pci_address), "%s", rail->pci_address);
	}
	return groups_form(layout);
}

static void correct_speeds(struct host *host)
{
	if (host->provider.is_efa && host->instance->nic_speed)
		for (int i = 0; i < host->provider.rail_count; i++)
			host->provider.rails[i].speed = host->instance->nic_speed;
}

static bool init_devices(struct host *host, const struct layout *layout)
{
	struct device *devices = calloc((size_t)layout->group_count, sizeof(*devices));
	char *xml;

	if (!devices || !nccl_xml_make(layout, &xml)) {
		free(devices);
		return false;
	}
	for (int i = 0; i < layout->group_count; i++)
		device_init(&devices[i], host->provider.rails, &layout->groups[i], &host->settings,
			    host->gpu_access);
	host->devices = devices;
	host->device_count = layout->group_count;
	host->nccl_topology = xml;
	return true;
}

enum status devices_make(struct host *host, hwloc_topology_t topology)
{
	enum status status = STATUS_SYSTEM;
	struct layout layout;

	correct_speeds(host);

	bool formed = devices_lay_out(host, topology, &layout);

	if (formed && !layout.group_count) {
		log_warn("provider %s has only devices that manage NVLink, such as %s. Fix: unset "
			 "FI_PROVIDER, or set it to efa.",
			 host->provider.name, layout.nics[0].name);
	} else if (formed && init_devices(host, &layout)) {
		shortfall_report(&layout);
		status = STATUS_OK;
	} else {
		log_warn("cannot list the devices: out of memory.");
	}
	free(layout.groups);
	free(layout.nics);
	return status;
}
