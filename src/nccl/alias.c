#include "nccl/alias.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

static pthread_once_t opened = PTHREAD_ONCE_INIT;

/* It lies in a directory of its own, where neither ldconfig nor a plain dlopen finds it. */
static void open_beside_plugin(void)
{
	char plugin[PATH_MAX], alias[PATH_MAX + 32];
	Dl_info self;

	if (!dladdr(&opened, &self) || !realpath(self.dli_fname, plugin))
		return;
	snprintf(alias, sizeof(alias), "%.*s/nccl-net-weft/libnccl-net.so",
		 (int)(strrchr(plugin, '/') - plugin), plugin);
	if (!dlopen(alias, RTLD_NOW | RTLD_LOCAL))
		log_note("%s. With NCCL 2.28 or 2.29, set NCCL_NET_PLUGIN_REF_COUNT=1, or a "
			 "communicator made after all others were destroyed will not find weft.",
			 dlerror());
}

void alias_open(void)
{
	pthread_once(&opened, open_beside_plugin);
}
