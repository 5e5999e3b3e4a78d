#include "support/mappings.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "rigs/softefa/include/softgdr.h"
#include "support/check.h"
#include "support/setup.h"

static __typeof__(softgdr_live_objects) *count_objects;

/* The plugin asks for it by name, and gets the copy that is loaded. */
static void load_gdrcopy(void)
{
	char path[PATH_MAX];
	Dl_info rig;

	CHECK(dladdr(dlsym(RTLD_DEFAULT, "softefa_inject"), &rig));
	snprintf(path, sizeof(path), "%.*s/gdrcopy/libgdrapi.so.2",
		 (int)(strrchr(rig.dli_fname, '/') - rig.dli_fname), rig.dli_fname);

	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		FAIL("%s", dlerror());
	count_objects = dlsym(library, "softgdr_live_objects");
	CHECK(count_objects);
}

void mappings_offer(bool by_dmabuf, bool by_gdrcopy)
{
	setting("SOFTCUDA_VERSION", by_dmabuf ? "13030" : "13020");
	if (by_gdrcopy)
		load_gdrcopy();
}

int mappings_gdrcopy_objects(void)
{
	return count_objects ? (int)count_objects() : 0;
}

void mappings_check_none(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[PATH_MAX];

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "memfd:softcuda"))
			FAIL("GPU memory is still mapped: %s", line);
	fclose(maps);
	CHECK_INT(mappings_gdrcopy_objects(), ==, 0);
}
