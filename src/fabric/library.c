#include "fabric/library.h"

#include <rdma/fabric.h>
#include <string.h>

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
