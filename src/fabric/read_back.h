/* Shows what a NIC sees in this process's own memory. It waits, so it is not for the data path. */
#ifndef WEFT_FABRIC_READ_BACK_H
#define WEFT_FABRIC_READ_BACK_H

#include "fabric/post.h"

/*
 * Reads on an acquired rail, through an endpoint that lasts only for the call. Both buffers are
 * registered on that rail. Returns 0 or an error, which after 2 s without an answer is a time-out.
 */
int rail_read_back(struct rail *rail, struct local_buffer into, uint64_t address, uint64_t key);

#endif
