/* Loads libfabric, and passes on to it the few functions that are not inline in its headers. */
#ifndef WEFT_FABRIC_LOADER_H
#define WEFT_FABRIC_LOADER_H

/* Returns NULL, or why there is none that will do. Then fi_version gives 0, and fi_getinfo fails.
 */
const char *fabric_library_load(void);

/* The file of the copy in use; "" if there is none. */
const char *fabric_library_path(void);

#endif
