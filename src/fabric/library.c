#include "fabric/library.h"

#include <dlfcn.h>
#include <rdma/fabric.h>
#include <string.h>

const char *fabric_library_path(void)
{
	Dl_info library = { .dli_fname = "libfabric.so.1" };

	dladdr((void *)fi_strerror, &library);
	return library.dli_fname;
}

bool fabric_library_has(const char *provider)
{
	struct fi_info *list = NULL;
	bool found = false;

	fi_getinfo(FI_VERSION(1, 17), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &list);
	for (const struct fi_info *info = list; info; info = info->next)
		found |= !strcmp(info->fabric_attr->prov_name, provider);
	fi_freeinfo(list);
	return found;
}
