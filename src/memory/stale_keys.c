#include "memory/stale_keys.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

/* For the times that a reservation is given another key than the one just closed. */
enum { SPARE_TRIES = 64 };

struct stale_key {
	struct hash_node node;
	struct rail *rail;
	struct registration reservation; /* closed while the NIC has not handed the key out again */
};

void stale_keys_init(struct stale_keys *stale)
{
	*stale = (struct stale_keys){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

static struct stale_key *find(struct stale_keys *stale, const struct rail *rail, uint64_t key)
{
	for (struct hash_node *node = NULL; (node = hash_find(&stale->keys, key, node));)
		if (owner_of(node, struct stale_key, node)->rail == rail)
			return owner_of(node, struct stale_key, node);
	return NULL;
}

/* Takes the key that the NIC would hand out next, and keeps it if it is a stale one. */
static void reserve_next_key(struct stale_keys *stale, struct rail *rail)
{
	static _Alignas(4096) char filler[4096]; /* A forked child may lack a registered page. */
	const struct memory_range range = {
		.start = filler,
		.length = 1,
		.access = ACCESS_SOURCE,
		.gpu = HOST_MEMORY,
		.dmabuf = NO_DMABUF,
	};
	struct registration reservation;

	if (registration_open(&reservation, rail, &range))
		return;
	pthread_mutex_lock(&stale->lock);

	struct stale_key *entry = find(stale, rail, reservation.key);

	if (entry)
		entry->reservation = reservation;
	pthread_mutex_unlock(&stale->lock);
	if (!entry)
		registration_close(&reservation, rail);
}

static void add(struct stale_keys *stale, struct rail *rail, uint64_t key)
{
	struct stale_key *entry = calloc(1, sizeof(*entry));

	pthread_mutex_lock(&stale->lock);
	if (!stale->exposed_lanes) {
		free(entry);
	} else if (entry) {
		entry->rail = rail;
		hash_insert(&stale->keys, &entry->node, key);
	} else {
		stale->incomplete = true;
	}
	pthread_mutex_unlock(&stale->lock);
}

int stale_keys_close(struct stale_keys *stale, struct registration *registration, struct rail *rail)
{
	add(stale, rail,
	    registration->key); /* First, since another thread may get the key at once. */

	int error = registration_close(registration, rail);

	reserve_next_key(stale, rail);
	return error;
}

static int check(struct stale_keys *stale, const struct rail *rail, uint64_t key)
{
	pthread_mutex_lock(&stale->lock);

	int error = stale->incomplete ? -ENOMEM : find(stale, rail, key) ? -EEXIST : 0;

	pthread_mutex_unlock(&stale->lock);
	return error;
}

static size_t count_of(struct stale_keys *stale)
{
	pthread_mutex_lock(&stale->lock);

	size_t count = stale->keys.count;

	pthread_mutex_unlock(&stale->lock);
	return count;
}

/* The NIC may offer every stale key before a sound one. */
int stale_keys_register(struct stale_keys *stale, struct registration *registration,
			struct rail *rail, const struct memory_range *range)
{
	for (size_t tries = 1;; tries++) {
		int error = registration_open(registration, rail, range);

		if (error)
			return error;
		error = check(stale, rail, registration->key);
		if (error)
			registration_close(registration, rail);
		if (error != -EEXIST || tries > count_of(stale) + SPARE_TRIES)
			return error;
		reserve_next_key(stale, rail);
	}
}

void stale_keys_hold(struct stale_keys *stale)
{
	pthread_mutex_lock(&stale->lock);
	stale->exposed_lanes++;
	pthread_mutex_unlock(&stale->lock);
}

static void forget(struct hash_node *node, void *unused)
{
	struct stale_key *entry = owner_of(node, struct stale_key, node);

	registration_close(&entry->reservation, entry->rail);
	free(entry);
}

void stale_keys_release(struct stale_keys *stale)
{
	struct hash_table keys = { 0 };

	pthread_mutex_lock(&stale->lock);
	if (--stale->exposed_lanes == 0) {
		keys = stale->keys;
		stale->keys = (struct hash_table){ 0 };
		stale->incomplete = false;
	}
	pthread_mutex_unlock(&stale->lock);
	hash_visit(&keys, forget, NULL);
	hash_destroy(&keys);
}
