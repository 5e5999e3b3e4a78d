/*
 * Keys of closed regions that a peer may still use.
 *
 * A NIC gives a closed region's key to a later one, where a late write would then land. Closing the
 * lane's endpoints rules that out, but a lane that other communicators share stays open. Until it
 * closes, the key is reserved: held by a region of one byte that nobody uses.
 */
#ifndef WEFT_MEMORY_STALE_KEYS_H
#define WEFT_MEMORY_STALE_KEYS_H

#include <pthread.h>

#include "base/hash.h"
#include "fabric/registration.h"

struct stale_keys {
	pthread_mutex_t lock;
	struct hash_table keys;
	int exposed_lanes;
	bool incomplete; /* a key could not be recorded */
};

void stale_keys_init(struct stale_keys *stale);

/* Keys are kept from the first hold to the last release, which needs the rails still acquired. */
void stale_keys_hold(struct stale_keys *stale);
void stale_keys_release(struct stale_keys *stale);

/* As registration_close, and its key is stale from then on. */
int stale_keys_close(struct stale_keys *stale, struct registration *registration,
		     struct rail *rail);

/*
 * As registration_open, but never ends up with a stale key. That goes for any access, since before
 * 2.5 the efa provider lets peers write to every region.
 */
int stale_keys_register(struct stale_keys *stale, struct registration *registration,
			struct rail *rail, const struct memory_range *range);

#endif
