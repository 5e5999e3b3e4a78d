/*
 * The tcp provider refuses posts alike to a peer that is gone and to one that is stopped, since
 * making its connection takes the peer's software. The peer's kernel can tell the two apart.
 */
#ifndef WEFT_FABRIC_KNOCK_H
#define WEFT_FABRIC_KNOCK_H

#include <stddef.h>
#include <stdint.h>

enum { KNOCK_UNANSWERED = 1 };

/*
 * Connects to an endpoint's address and hangs up, within 50 ms. Returns 0 if something listens
 * there, a negative error if it is known that nothing does, or KNOCK_UNANSWERED.
 */
int knock(const uint8_t *address, size_t size);

#endif
