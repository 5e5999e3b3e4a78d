#include "dropin/pretence.h"

#include <dirent.h>
#include <errno.h>
#include <hwloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "support/case.h"
#include "support/interpose.h"
#include "support/process.h"

struct pretence pretence;

EXPORTED int gethostname(char *name, size_t len)
{
	if (!pretence.host_name)
		return NEXT(gethostname)(name, len);
	snprintf(name, len, "%s", pretence.host_name);
	return 0;
}

EXPORTED int uname(struct utsname *name)
{
	int result = NEXT(uname)(name);

	if (pretence.kernel_release)
		snprintf(name->release, sizeof(name->release), "%s", pretence.kernel_release);
	return result;
}

EXPORTED int access(const char *name, int type)
{
	bool is_pretended = pretence.cxi_class
				    ? !strcmp(name, "/dev/cxi0")
				    : pretence.node_error && strstr(name, "/dev/infiniband/");

	if (!is_pretended)
		return NEXT(access)(name, type);
	errno = pretence.node_error;
	return errno ? -1 : 0;
}

EXPORTED DIR *opendir(const char *name)
{
	if (pretence.cxi_class && !strcmp(name, "/sys/class/cxi"))
		name = pretence.cxi_class;
	if (pretence.lacks_driver && !strcmp(name, "/sys/class/infiniband_verbs"))
		name = "/nonexistent";
	return NEXT(opendir)(name);
}

/* Only the plugin loads hwloc, and privately. */
EXPORTED int hwloc_topology_load(hwloc_topology_t topology)
{
	void *hwloc = dlopen("libhwloc.so.15", RTLD_NOW | RTLD_NOLOAD);

	CHECK(hwloc);

	__typeof__(&hwloc_topology_load) load = dlsym(hwloc, "hwloc_topology_load");

	CHECK(load && load != hwloc_topology_load);
	pretence.topology_scans++;
	CHECK_OK(dlclose(hwloc));
	return load(topology);
}

void in_fresh_process(void (*run)(int index), int index)
{
	pid_t child = process_fork();

	if (!child) {
		case_begin();
		run(index);
		case_end_with_leftovers();
	}
	if (process_wait(child))
		FAIL("row %d failed", index);
}
