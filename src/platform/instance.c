#include "platform/instance.h"

#include <string.h>

#include "base/text.h"

/* The first match counts, and the last row matches all. The latencies are those that AWS uses. */
static const struct instance instances[] = {
	{ "p3dn.", 150, false }, { "p5en.", 35, true }, { "p6", 35, false },
	{ "g7e.", 35, false },   { "", 75, false },
};

const struct instance *instance_named(const char *product_name)
{
	const struct instance *instance = instances;

	while (strncmp(product_name, instance->name_prefix, strlen(instance->name_prefix)) != 0)
		instance++;
	return instance;
}

const struct instance *instance_of_this_host(void)
{
	char name[64];

	if (!text_read_line("/sys/devices/virtual/dmi/id/product_name", name, sizeof(name)))
		name[0] = '\0';
	return instance_named(name);
}
