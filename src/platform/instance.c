#include "platform/instance.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

const struct instance *instance_named(const char *product_name)
{
	const struct instance *best = NULL;

	for (size_t i = 0; i < builtin_instance_count; i++) {
		const char *prefix = builtin_instances[i].name_prefix;

		if (!strncmp(product_name, prefix, strlen(prefix)) &&
		    (!best || strlen(prefix) > strlen(best->name_prefix)))
			best = &builtin_instances[i];
	}
	return best;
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
