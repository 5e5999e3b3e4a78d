/* Making sure that neither a provider nor a peer can touch memory again. */
#ifndef WEFT_TRANSPORT_FENCE_H
#define WEFT_TRANSPORT_FENCE_H

#include "transport/handle.h"

/*
 * Gives the handle's requests a short grace, then fails them, and lets go of the lock meanwhile.
 * Afterwards closing the region is enough. Returns false if it must stay open for as long as the
 * provider has one of those requests.
 */
bool fence_handle(struct handle *handle);

/* Fails all its connections, closes its endpoints, and takes every operation back. No lock held. */
void fence_lane(struct lane *lane);

#endif
