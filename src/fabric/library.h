/* Which libfabric this process has loaded. */
#ifndef WEFT_FABRIC_LIBRARY_H
#define WEFT_FABRIC_LIBRARY_H

#include <stdbool.h>

#include "fabric/loader.h"

/* Whether the provider has started in it, which efa does only if it finds a device. */
bool fabric_library_has(const char *provider);

#endif
