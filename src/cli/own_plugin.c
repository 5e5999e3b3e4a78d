#include "cli/own_plugin.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

const char *own_plugin(void)
{
	static const char *const places[] = { "", "/../lib", "/../lib64" };
	static char found[PATH_MAX];
	char program[PATH_MAX], path[2 * PATH_MAX];
	char *slash = realpath("/proc/self/exe", program) ? strrchr(program, '/') : NULL;

	for (size_t i = 0; slash && i < LENGTH(places); i++) {
		snprintf(path, sizeof(path), "%.*s%s/" OWN_PLUGIN, (int)(slash - program), program,
			 places[i]);
		if (realpath(path, found))
			return found;
	}
	return access(LIBDIR "/" OWN_PLUGIN, F_OK) == 0 ? LIBDIR "/" OWN_PLUGIN : OWN_PLUGIN;
}
