#include "cli/run/selection.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "cli/complain.h"
#include "cli/own_plugin.h"

#define LIBRARY_PATH "LD_LIBRARY_PATH"

/* Names, since NCCL 2.27 takes no path. Where the last two are unset, NCCL asks its network. */
static const struct variable fixed[] = {
	{ "NCCL_NET_PLUGIN", "weft" },       { "NCCL_NET", "weft" },
	{ "NCCL_TUNER_PLUGIN", OWN_PLUGIN }, { "NCCL_GIN_PLUGIN", NULL },
	{ "NCCL_RMA_PLUGIN", NULL },
};

static bool loader_finds(const char *plugin)
{
	void *library = dlopen(OWN_PLUGIN, RTLD_LAZY | RTLD_LOCAL);
	struct link_map *map;
	struct stat found, own;

	return library && !dlinfo(library, RTLD_DI_LINKMAP, &map) && !stat(map->l_name, &found) &&
	       !stat(plugin, &own) && found.st_dev == own.st_dev && found.st_ino == own.st_ino;
}

/* An empty entry would mean the current directory. */
static char *path_with(const char *directory, const char *path)
{
	size_t length = strlen(directory);
	char *joined;

	if (!path || !*path)
		return must(strdup(directory));
	if (!strncmp(path, directory, length) && (!path[length] || path[length] == ':'))
		return must(strdup(path));
	if (asprintf(&joined, "%s:%s", directory, path) < 0)
		exit_without_memory();
	return joined;
}

int selection_make(struct selection *selection)
{
	const char *plugin = own_plugin();

	if (*plugin != '/')
		return fail("cannot find " OWN_PLUGIN
			    " beside this program, in ../lib or in " LIBDIR ". Install weft again");
	*selection = (struct selection){ .count = LENGTH(fixed) };
	memcpy(selection->variables, fixed, sizeof(fixed));
	/* At the front of the path, the system's NCCL or libfabric would displace the job's own. */
	if (!strncmp(plugin, "/usr/", strlen("/usr/")) && loader_finds(plugin))
		return 0;
	selection->directory = must(strndup(plugin, (size_t)(strrchr(plugin, '/') - plugin)));
	if (strpbrk(selection->directory, ":;$"))
		return fail("%s cannot be put on " LIBRARY_PATH
			    ". Install weft in a directory whose "
			    "name has no colon, semicolon or dollar sign",
			    selection->directory);
	selection->variables[selection->count++] =
		(struct variable){ LIBRARY_PATH,
				   path_with(selection->directory, getenv(LIBRARY_PATH)) };
	return 0;
}

char *selection_value(const struct selection *selection, const char *name, const char *value)
{
	if (!strcmp(name, LIBRARY_PATH))
		return selection->directory ? path_with(selection->directory, value) : NULL;
	for (size_t i = 0; i < LENGTH(fixed); i++)
		if (!strcmp(name, fixed[i].name))
			return must(strdup(fixed[i].value ?: OWN_PLUGIN));
	return NULL;
}
