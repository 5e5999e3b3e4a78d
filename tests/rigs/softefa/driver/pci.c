/* Where the GPUs sit. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "soft_driver.h"

/* Reads a hexadecimal field, and steps over the separator that must follow it. */
static bool take_field(const char **text, char separator, unsigned int *value)
{
	char *end;

	*value = strtoul(*text, &end, 16);
	if (end == *text || (separator && *end != separator))
		return false;
	*text = end + 1;
	return true;
}

bool parse_pci_address(const char *text, struct pci_address *address)
{
	return take_field(&text, ':', &address->domain) && take_field(&text, ':', &address->bus) &&
	       take_field(&text, 0, &address->slot);
}

int gpus_in_sysfs(const char *sysfs, struct pci_address *addresses, int capacity)
{
	char pattern[PATH_MAX];
	glob_t found;
	int count = 0;

	snprintf(pattern, sizeof(pattern), "%s/bus/pci/drivers/nvidia/*:*", sysfs);
	if (glob(pattern, 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc && count < capacity; i++)
		count += parse_pci_address(basename(found.gl_pathv[i]), &addresses[count]);
	globfree(&found);
	return count;
}
