#include "topo/loader.h"

#include <errno.h>
#include <hwloc.h>

#include "base/shared_library.h"

/* Its objects have one layout throughout version 2. */
enum { OLDEST = 0x20100, TOO_NEW = 0x30000 };

#define FUNCTIONS(each)                                                                       \
	each(hwloc_topology_init) each(hwloc_topology_destroy) each(hwloc_topology_load)      \
		each(hwloc_topology_set_components) each(hwloc_topology_set_flags)            \
			each(hwloc_topology_set_io_types_filter)                              \
				each(hwloc_topology_set_xmlbuffer) each(hwloc_get_type_depth) \
					each(hwloc_get_nbobjs_by_depth)                       \
						each(hwloc_get_obj_by_depth)                  \
							each(hwloc_bitmap_intersects)         \
								each(hwloc_bitmap_isincluded)

#define DECLARE(name) __typeof__(&(name)) name; /* NOLINT(bugprone-macro-parentheses) */
#define BIND(name) is_whole &= (real.name = shared_library_function(library, #name, NULL)) != NULL;

static struct {
	FUNCTIONS(DECLARE)
} real;

static const char *bind_functions(const struct shared_library *library)
{
	unsigned int (*get_version)(void) = shared_library_function(library, library->marker, NULL);
	bool is_whole = true;

	if (get_version() < OLDEST)
		return "is older than version 2.1";
	if (get_version() >= TOO_NEW)
		return "is newer than version 2";
	FUNCTIONS(BIND)
	return is_whole ? NULL : "lacks a function that weft needs";
}

const char *topology_library_load(void)
{
	static const char *const files[] = { "libhwloc.so.15", NULL };
	static struct shared_library hwloc =
		SHARED_LIBRARY(files, "hwloc_get_api_version", bind_functions);

	return shared_library_load(&hwloc);
}

int hwloc_topology_init(hwloc_topology_t *topologyp)
{
	if (!topology_library_load())
		return real.hwloc_topology_init(topologyp);
	errno = ELIBACC;
	return -1;
}

/* What the rest take comes from the library, so that is loaded. */

void hwloc_topology_destroy(hwloc_topology_t topology)
{
	real.hwloc_topology_destroy(topology);
}

int hwloc_topology_load(hwloc_topology_t topology)
{
	return real.hwloc_topology_load(topology);
}

int hwloc_topology_set_components(hwloc_topology_t topology, unsigned long flags, const char *name)
{
	return real.hwloc_topology_set_components(topology, flags, name);
}

int hwloc_topology_set_flags(hwloc_topology_t topology, unsigned long flags)
{
	return real.hwloc_topology_set_flags(topology, flags);
}

int hwloc_topology_set_io_types_filter(hwloc_topology_t topology, enum hwloc_type_filter_e filter)
{
	return real.hwloc_topology_set_io_types_filter(topology, filter);
}

int hwloc_topology_set_xmlbuffer(hwloc_topology_t topology, const char *buffer, int size)
{
	return real.hwloc_topology_set_xmlbuffer(topology, buffer, size);
}

int hwloc_get_type_depth(hwloc_topology_t topology, hwloc_obj_type_t type)
{
	return real.hwloc_get_type_depth(topology, type);
}

unsigned int hwloc_get_nbobjs_by_depth(hwloc_topology_t topology, int depth)
{
	return real.hwloc_get_nbobjs_by_depth(topology, depth);
}

hwloc_obj_t hwloc_get_obj_by_depth(hwloc_topology_t topology, int depth, unsigned int idx)
{
	return real.hwloc_get_obj_by_depth(topology, depth, idx);
}

int hwloc_bitmap_intersects(hwloc_const_bitmap_t bitmap1, hwloc_const_bitmap_t bitmap2)
{
	return real.hwloc_bitmap_intersects(bitmap1, bitmap2);
}

int hwloc_bitmap_isincluded(hwloc_const_bitmap_t sub_bitmap, hwloc_const_bitmap_t super_bitmap)
{
	return real.hwloc_bitmap_isincluded(sub_bitmap, super_bitmap);
}
