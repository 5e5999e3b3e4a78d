#include "nccl/caller.h"

#include <dlfcn.h>

/* 0 if that is unknown. Python loads NCCL privately, so only its own handle finds the symbol. */
static int nccl_version(nccl_logger logger)
{
	Dl_info caller;
	void *library = logger && dladdr((void *)logger, &caller)
				? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
				: NULL;
	int version = 0;

	if (!library)
		return 0;

	enum nccl_result (*get_version)(int *) = dlsym(library, "ncclGetVersion");

	if (get_version)
		get_version(&version);
	dlclose(library);
	return version;
}

struct caller caller_identify(nccl_logger logger, int interface)
{
	static const int first_releases[] = {
		[6] = 21300, [7] = 21900, [8] = 22000, [9] = 22400, [10] = 22600, [11] = 22807,
	};
	int version = nccl_version(logger);

	return (struct caller){ version, version ? version : first_releases[interface] };
}
