#include "fabric/loader.h"

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <string.h>

#include "base/shared_library.h"

#define OLDEST FI_VERSION(1, 17)

static struct {
	__typeof__(&fi_version) fi_version;
	__typeof__(&fi_strerror) fi_strerror;
	__typeof__(&fi_getinfo) fi_getinfo;
	__typeof__(&fi_dupinfo) fi_dupinfo;
	__typeof__(&fi_freeinfo) fi_freeinfo;
	__typeof__(&fi_fabric) fi_fabric;
} real;

/*
 * Each of these versions only adds fields at the end of fi_info's parts. The library allocates
 * those, and weft uses no field that 1.17 lacks. A later version is not taken, since its layout is
 * unknown, and libfabric goes on serving the earlier ones.
 */
static const char *const with_info[] = { "FABRIC_1.9", "FABRIC_1.8", "FABRIC_1.7", "FABRIC_1.3",
					 NULL };
static const char *const with_attributes[] = { "FABRIC_1.1", NULL };

#define BIND(name, versions) (real.name = shared_library_function(library, #name, versions))

static const char *bind_functions(const struct shared_library *library)
{
	static char age[64];
	uint32_t version = BIND(fi_version, NULL) ? real.fi_version() : 0;

	if (version < OLDEST) {
		snprintf(age, sizeof(age), "is version %u.%u, and older than %u.%u",
			 FI_MAJOR(version), FI_MINOR(version), FI_MAJOR(OLDEST), FI_MINOR(OLDEST));
		return age;
	}
	return BIND(fi_strerror, NULL) && BIND(fi_getinfo, with_info) &&
			       BIND(fi_dupinfo, with_info) && BIND(fi_freeinfo, with_info) &&
			       BIND(fi_fabric, with_attributes)
		       ? NULL
		       : "lacks a function that weft needs";
}

static const char *const files[] = {
	"libfabric.so.1",
	"/opt/amazon/efa/lib/libfabric.so.1",
	"/opt/amazon/efa/lib64/libfabric.so.1",
	NULL,
};

static struct shared_library libfabric = SHARED_LIBRARY(files, "fi_version", bind_functions);

const char *fabric_library_load(void)
{
	return shared_library_load(&libfabric);
}

const char *fabric_library_path(void)
{
	return fabric_library_load() ? "" : libfabric.path;
}

uint32_t fi_version(void)
{
	return fabric_library_load() ? 0 : real.fi_version();
}

const char *fi_strerror(int errnum)
{
	return fabric_library_load() ? strerror(errnum) : real.fi_strerror(errnum);
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info)
{
	return fabric_library_load() ? -FI_ENOSYS
				     : real.fi_getinfo(version, node, service, flags, hints, info);
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
	return fabric_library_load() ? NULL : real.fi_dupinfo(info);
}

/* What these two take comes from the library, so that is loaded. */

void fi_freeinfo(struct fi_info *info)
{
	if (info)
		real.fi_freeinfo(info);
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	return real.fi_fabric(attr, fabric, context);
}
