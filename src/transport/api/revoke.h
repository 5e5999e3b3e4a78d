/* Revoking memory: making sure that neither a provider nor a peer can touch it again. */
#ifndef WEFT_TRANSPORT_API_REVOKE_H
#define WEFT_TRANSPORT_API_REVOKE_H

#include "transport/conn/mr.h"

/*
 * Waits briefly for the mr's requests, without the lock, and then fails them. Returns true if
 * closing the region is now enough. Returns false if the region must stay open for as long as the
 * provider has one of those requests.
 */
bool revoke_mr(struct mr *mr);

/* Keeps the region's keys from being given to another region, where a late write would land. */
void revoke_keys(struct lane *lane, struct region *region);

/*
 * Fails all its connections, closes its endpoints, and takes every operation back. Called without
 * the lock.
 */
void revoke_lane(struct lane *lane);

#endif
