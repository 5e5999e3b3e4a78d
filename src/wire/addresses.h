/*
 * The control addresses in NCCL's handle. Failover needs those of every rail, as any may be down at
 * the first contact. The handle has room for two of EFA's, but they differ in few bytes, so four
 * fit once packed. docs/wire-format.md has the layout.
 */
#ifndef WEFT_WIRE_ADDRESSES_H
#define WEFT_WIRE_ADDRESSES_H

#include <stdbool.h>

#include "wire/wire.h"

struct addresses {
	unsigned int rails; /* that their owner has */
	unsigned int count; /* of its first rails, whose addresses these are */
	unsigned int size;
	uint8_t of_rail[MAX_RAILS][MAX_ADDRESS]; /* zeros for a rail that has no endpoint */
};

/* Takes as many as fit, which is at least the first that is not zeros. */
void addresses_pack(const struct addresses *addresses, struct wire_handle *handle);

/* False if the handle is malformed. */
bool addresses_unpack(const struct wire_handle *handle, struct addresses *addresses);

/* Of a well-formed greeting. */
void addresses_of_greeting(const struct wire_greeting *greeting, struct addresses *addresses);

#endif
