/* The rails near one GPU: what NCCL sees as one NIC. It lasts for the process. */
#ifndef WEFT_HOST_DEVICE_H
#define WEFT_HOST_DEVICE_H

#include <limits.h>

#include "base/slots.h"
#include "memory/region.h"

struct device {
	const struct provider *provider;
	const struct settings *settings;
	struct rail *rails[MAX_RAILS];
	int rail_count;
	bool fails_over;
	const char *name;
	char pci_path[PATH_MAX]; /* empty if there is none */
	uint64_t guid;
	int speed; /* Mbit/s, of all rails together */
	struct region_cache regions;

	pthread_mutex_t lock; /* of all below; taken before any lane's */
	struct list lanes, lane_refs;
	unsigned int lane_count;
	struct slots attempts;
};

struct nic_group;

/* The group picks from the provider's rails. */
void device_init(struct device *device, struct rail *rails, const struct nic_group *group,
		 const struct settings *settings, struct gpu_access gpu_access);

#endif
