/* NCCL takes a network only if the name that is asked for, if any, equals its own. */
#ifndef WEFT_NCCL_NAMES_H
#define WEFT_NCCL_NAMES_H

#include <stdbool.h>

/*
 * The name that NCCL_NET held when the library was loaded, if that is weft's or one of
 * aws-ofi-nccl's. Otherwise "Libfabric" if weft stands in for that plugin, and else "weft".
 */
extern char network_name[];

/* Whether NCCL_NET is unset or holds that name. */
bool network_name_is_wanted(void);

/* Whether NCCL loaded weft for a communicator that then took another network. */
bool network_name_was_passed_over(void);

/* Whether weft was loaded through one of aws-ofi-nccl's file names. */
bool names_are_borrowed(void);

#endif
