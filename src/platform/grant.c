#include "platform/grant.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "fabric/provider.h"

static const struct kind {
	const char *provider;
	const char *class, *nodes; /* directories whose entries have the same names */
	const char *vendor;        /* NULL if the class holds no other maker's devices */
} kinds[] = {
	{ "efa", "/sys/class/infiniband_verbs", "/dev/infiniband", "0x1d0f" },
	{ "cxi", "/sys/class/cxi", "/dev", NULL },
};

static bool is_of_kind(const struct kind *kind, const char *name)
{
	char path[PATH_MAX], vendor[16];

	snprintf(path, sizeof(path), "%s/%s/device/vendor", kind->class, name);
	return name[0] != '.' && (!kind->vendor || (text_read_line(path, vendor, sizeof(vendor)) &&
						    !strcmp(vendor, kind->vendor)));
}

static void search(const struct kind *kind, struct grant *grant)
{
	DIR *class = opendir(kind->class);

	if (!class)
		return;
	for (const struct dirent *entry; !grant->provider && (entry = readdir(class));) {
		if (!is_of_kind(kind, entry->d_name))
			continue;
		snprintf(grant->node, sizeof(grant->node), "%s/%.32s", kind->nodes, entry->d_name);
		grant->error = access(grant->node, R_OK | W_OK) ? errno : 0;
		if (grant_is_withheld(grant->error))
			grant->is_withheld = true;
		else
			grant->provider = kind->provider;
	}
	closedir(class);
}

struct grant grant_find(void)
{
	struct grant grant = { 0 };

	for (size_t i = 0; i < LENGTH(kinds) && !grant.provider; i++)
		if (!provider_is_excluded(kinds[i].provider))
			search(&kinds[i], &grant);
	return grant;
}

bool grant_is_asked_for(void)
{
	for (size_t i = 0; i < LENGTH(kinds); i++)
		if (provider_is_asked_for(kinds[i].provider))
			return true;
	return false;
}
