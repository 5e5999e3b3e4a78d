/* Loads hwloc, and passes on to it the functions that weft and hwloc's inline helpers call. */
#ifndef WEFT_TOPO_LOADER_H
#define WEFT_TOPO_LOADER_H

/* Returns NULL, or why there is none that will do. Then hwloc_topology_init fails with ELIBACC. */
const char *topology_library_load(void);

#endif
