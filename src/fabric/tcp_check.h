/*
 * The tcp provider refuses posts alike to a peer that is gone and to one that is stopped, since
 * making its connection takes the peer's software. The peer's kernel can tell the two apart.
 */
#ifndef WEFT_FABRIC_TCP_CHECK_H
#define WEFT_FABRIC_TCP_CHECK_H

#include <stddef.h>
#include <stdint.h>

enum { TCP_CHECK_UNANSWERED = 1 };

/*
 * Connects to an endpoint's address and hangs up, within 50 ms. Returns 0 if something listens
 * there, a negative error if it is known that nothing does, or TCP_CHECK_UNANSWERED.
 */
int tcp_check(const uint8_t *address, size_t size);

#endif
