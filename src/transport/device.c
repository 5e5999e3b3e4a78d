#include "transport/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void find_pci_path(struct device *device)
{
	const char *address = device->rails[0]->pci_address;
	char link[64];

	snprintf(link, sizeof(link), "/sys/bus/pci/devices/%s", address);
	if (!address[0] || !realpath(link, device->pci_path))
		device->pci_path[0] = '\0';
}

/* NCCL takes devices with equal ids for one port, also when it merges the trees of several hosts.
 */
static uint64_t guid_of(const char *name)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	return (uint64_t)hash_bytes(host, strlen(host)) << 32 | hash_bytes(name, strlen(name));
}

void device_init(struct device *device, struct rail *const *rails, int rail_count,
		 const struct settings *settings, struct gpu_access gpu_access)
{
	*device = (struct device){
		.provider = rails[0]->provider,
		.settings = settings,
		.rail_count = rail_count,
		.name = rails[0]->name,
		.guid = guid_of(rails[0]->name),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	for (int i = 0; i < rail_count; i++) {
		device->rails[i] = rails[i];
		device->speed += rails[i]->speed;
	}
	find_pci_path(device);
	region_cache_init(&device->regions, device->rails, rail_count, gpu_access);
	list_init(&device->lanes);
	list_init(&device->tenancies);
}
