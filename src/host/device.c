#include "host/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "topo/groups.h"

static void find_pci_path(struct device *device, const char *address)
{
	char link[64];

	snprintf(link, sizeof(link), "/sys/bus/pci/devices/%s", address);
	if (!address[0] || !realpath(link, device->pci_path))
		device->pci_path[0] = '\0';
}

/*
 * NCCL takes devices with equal ids for one port, whose bandwidth they share, also when it merges
 * the trees of several hosts.
 */
static uint64_t guid_of(const char *name, uint32_t card)
{
	struct host_text host = text_of_host();

	return (uint64_t)hash_bytes(host.text, strlen(host.text)) << 32 |
	       (card ? card : hash_bytes(name, strlen(name)));
}

void device_init(struct device *device, struct rail *rails, const struct nic_group *group,
		 const struct settings *settings, struct gpu_access gpu_access)
{
	const struct rail *first = &rails[group->nics[0]];

	*device = (struct device){
		.provider = first->provider,
		.settings = settings,
		.rail_count = group->count,
		.name = first->name,
		.guid = guid_of(first->name, group->card),
		.speed = group->speed,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	for (int i = 0; i < group->count; i++)
		device->rails[i] = &rails[group->nics[i]];
	find_pci_path(device, first->pci_address);
	region_cache_init(&device->regions, device->rails, group->count, gpu_access);
	device->fails_over = device->regions.tolerates_dead_rails =
		settings->failover && provider_can_fail_over(device->provider);
	list_init(&device->lanes);
	list_init(&device->lane_refs);
}
