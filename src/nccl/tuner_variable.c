#include "nccl/tuner_variable.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/environment.h"
#include "tuner/tuning.h"

/* Whether it loads, and is not weft under one of aws-ofi-nccl's names. */
static bool is_another_library(const char *name)
{
	void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
	Dl_info theirs, ours;

	if (!library)
		return false;

	bool is_weft = dladdr(dlsym(library, "ncclTunerPlugin_v4"), &theirs) &&
		       dladdr((void *)is_another_library, &ours) &&
		       theirs.dli_fbase == ours.dli_fbase;

	dlclose(library);
	return !is_weft;
}

/* Past a name that it cannot load, as 2.27.3 cannot any path, NCCL comes to weft's tuner too. */
static bool user_has_a_tuner(void)
{
	const char *name = environment_get("NCCL_TUNER_PLUGIN");
	char file[NAME_MAX + 1];

	if (!name)
		return is_another_library("libnccl-tuner.so");
	snprintf(file, sizeof(file), "libnccl-tuner-%s.so", name);
	return !strcasecmp(name, "STATIC_PLUGIN") || is_another_library(name) ||
	       is_another_library(file);
}

const char *tuner_variable_assignment(int nccl_version)
{
	if (nccl_version < 22600 || nccl_version >= 22800 || !tuning_tables()->count ||
	    user_has_a_tuner())
		return NULL;
	/* The SONAME finds the loaded library wherever it lies, and 2.27.3 takes no path. */
	return "NCCL_TUNER_PLUGIN=libnccl-net-weft.so";
}
