#include "cli/own_plugin.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

const char *own_plugin(void)
{
	static char path[PATH_MAX + sizeof(OWN_PLUGIN)];
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
	char *slash = length > 0 ? memrchr(path, '/', length) : NULL;

	if (slash) {
		memcpy(slash + 1, OWN_PLUGIN, sizeof(OWN_PLUGIN));
		if (access(path, F_OK) == 0)
			return path;
	}
	return access(LIBDIR "/" OWN_PLUGIN, F_OK) == 0 ? LIBDIR "/" OWN_PLUGIN : OWN_PLUGIN;
}
