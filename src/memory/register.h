/* Makes and closes the registrations of a region, by whichever way works. */
#ifndef WEFT_MEMORY_REGISTER_H
#define WEFT_MEMORY_REGISTER_H

#include "memory/region.h"

/* On all rails or none. */
enum status register_region(struct region *region, const struct region_request *request, int gpu);

/* Returns false if the region is exposed, and a NIC would not let go of it. */
bool deregister_region(struct region *region);

/* Logs a failure to register host memory, with the locked-memory limit if that may be why. */
void register_explain_failure(const struct rail *rail, size_t length, int error);

#endif
