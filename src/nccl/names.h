/* NCCL takes a network only if NCCL_NET is unset or equals its name, and scripts ask for others. */
#ifndef WEFT_NCCL_NAMES_H
#define WEFT_NCCL_NAMES_H

#include <stdbool.h>

/* "weft", or the name of aws-ofi-nccl that NCCL_NET held when the library was loaded. */
extern char network_name[];

/* Whether NCCL_NET is unset or holds that name. */
bool network_name_is_wanted(void);

#endif
