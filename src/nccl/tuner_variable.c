#include "nccl/tuner_variable.h"

#include <dlfcn.h>

#include "base/environment.h"
#include "tuner/tuning.h"

static bool user_has_a_tuner(void)
{
	if (environment_get("NCCL_TUNER_PLUGIN"))
		return true;

	void *by_default = dlopen("libnccl-tuner.so", RTLD_NOW | RTLD_LOCAL);

	if (by_default)
		dlclose(by_default);
	return by_default != NULL;
}

const char *tuner_variable_assignment(int nccl_version)
{
	if (nccl_version < 22600 || nccl_version >= 22800 || !tuning_tables()->count ||
	    user_has_a_tuner())
		return NULL;
	/* The SONAME finds the loaded library wherever it lies, and 2.27.3 takes no path. */
	return "NCCL_TUNER_PLUGIN=libnccl-net-weft.so";
}
