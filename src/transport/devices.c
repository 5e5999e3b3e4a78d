/* Turns the provider's NICs into the devices that NCCL sees. */
#include "transport/devices.h"

#include <stdlib.h>

#include "base/log.h"

static void init_devices(struct host *host, const struct nic_group *groups)
{
	for (int i = 0; i < host->device_count; i++) {
		int count = MIN(groups[i].count, (int)host->settings.max_rails);
		struct rail *rails[MAX_RAILS] = { NULL };

		for (int r = 0; r < count; r++)
			rails[r] = &host->provider.rails[groups[i].nics[r]];
		device_init(&host->devices[i], rails, count, &host->settings, host->gpu_access);
	}
}

enum status devices_make(struct host *host, hwloc_topology_t topology)
{
	const struct provider *provider = &host->provider;
	const char **addresses = calloc((size_t)provider->rail_count, sizeof(*addresses));
	struct nic_group *groups = calloc((size_t)provider->rail_count, sizeof(*groups));
	int count = -1;

	for (int i = 0; addresses && i < provider->rail_count; i++)
		addresses[i] = provider->rails[i].pci_address;
	/* The tagged protocol cannot stripe, so NCCL is shown every NIC and spreads the load. */
	if (addresses && groups)
		count = groups_form(provider->protocol == PROTOCOL_WRITE ? topology : NULL,
				    addresses, provider->rail_count, groups);
	host->device_count = count;
	host->devices = count > 0 ? calloc((size_t)count, sizeof(*host->devices)) : NULL;
	if (host->devices)
		init_devices(host, groups);
	else
		log_warn("cannot list the devices: out of memory.");
	free(groups);
	free(addresses);
	return host->devices ? STATUS_OK : STATUS_SYSTEM;
}
