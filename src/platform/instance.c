#include "platform/instance.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

/* The first match counts, and the last row matches all. The latencies are those that AWS uses. */
static const struct instance instances[] = {
	{ "p3dn.", .gpus = 8, .nics = 1, .latency_us = 150 },
	{ "p4d.", .gpus = 8, .nics = 4, .layout = HIDES_SWITCHES, .needs_gpudirect = true,
	  .latency_us = 75 },
	{ "p4de.", .gpus = 8, .nics = 4, .layout = HIDES_SWITCHES, .needs_gpudirect = true,
	  .latency_us = 75 },
	{ "p5.4xlarge", .gpus = 1, .nics = 1, .latency_us = 75 },
	{ "p5.", .gpus = 8, .nics = 32, .pairs_share_cards = true, .needs_gpudirect = true,
	  .latency_us = 75 },
	{ "p5e.", .gpus = 8, .nics = 32, .pairs_share_cards = true, .needs_gpudirect = true,
	  .latency_us = 75 },
	{ "p5en.", .gpus = 8, .nics = 16, .nic_speed = 200000, .pairs_share_cards = true,
	  .needs_gpudirect = true, .latency_us = 35, .writes_in_line_order = true },
	{ "p6-b200.", .gpus = 8, .nics = 8, .has_nvlink_managers = true, .needs_gpudirect = true,
	  .latency_us = 35 },
	{ "p6-b300.", .gpus = 8, .nics = 16, .has_nvlink_managers = true, .needs_gpudirect = true,
	  .latency_us = 35 },
	{ "p6e-gb200.", .gpus = 4, .gpu_speed = 400000, .prefers_near_nics = true,
	  .needs_gpudirect = true, .latency_us = 35 },
	{ "p6", .needs_gpudirect = true, .latency_us = 35 },
	{ "g5.48xlarge", .gpus = 8, .nics = 1, .layout = HIDES_NUMA_NODES, .latency_us = 75 },
	{ "g7e.", .needs_gpudirect = true, .latency_us = 35 },
	{ "", .latency_us = 75 },
};

const struct instance *instance_named(const char *product_name)
{
	const struct instance *instance = instances;

	while (strncmp(product_name, instance->name_prefix, strlen(instance->name_prefix)) != 0)
		instance++;
	return instance;
}

const char *instance_without_prefix(const char *name)
{
	return strncasecmp(name, "ml.", strlen("ml.")) ? name : name + strlen("ml.");
}

void instance_read_name(char *name, size_t size)
{
	if (!text_read_line("/sys/devices/virtual/dmi/id/product_name", name, size))
		name[0] = '\0';
}
