/*
 * NCCL's LL and LL128 protocols poll flags that travel with the data. Where the network does not
 * keep a flag behind its data, results are silently wrong, and only NCCL_PROTO can prevent that.
 */
#ifndef WEFT_PLATFORM_PROTOCOLS_H
#define WEFT_PLATFORM_PROTOCOLS_H

#include <stdbool.h>

/*
 * The assignment that keeps NCCL to Simple; or NULL if NCCL_PROTO is set, with one warning if it
 * allows more. Calls must not overlap.
 */
const char *protocols_assignment(const char *reason);

/* Whether a value of NCCL_PROTO rules out LL and LL128 for every collective. */
bool protocols_are_simple(const char *value);

#endif
