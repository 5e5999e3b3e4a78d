/* Contents for host and GPU memory that depend on a seed and on the position of each byte. */
#ifndef SUPPORT_PAYLOAD_H
#define SUPPORT_PAYLOAD_H

#include "support/net.h"

void payload_write(struct slice slice, uint64_t seed);
void payload_poison(struct slice slice);

/* The slice must hold `size` bytes of this seed's payload, and poison from there to its end. */
void payload_check(struct slice slice, size_t size, uint64_t seed);
void payload_check_poison(struct slice slice);

#endif
