#include "memory/stale_keys.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

enum { MAX_TRIES = 64 };

struct stale_key {
	struct hash_node node;
	struct rail *rail;
	struct registration plug; /* closed while the NIC has not handed the key out again */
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
static void plug_next_key(struct stale_keys *stale, struct rail *rail)
{
	static char filler;
	const struct memory_range range = { &filler, 1, ACCESS_SOURCE, HOST_MEMORY, NO_DMABUF, 0 };
	struct registration plug;

	if (registration_open(&plug, rail, &range))
		return;
	pthread_mutex_lock(&stale->lock);

	struct stale_key *entry = find(stale, rail, plug.key);

	if (entry)
		entry->plug = plug;
	pthread_mutex_unlock(&stale->lock);
	if (!entry)
		registration_close(&plug, rail);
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

void stale_keys_close(struct stale_keys *stale, struct registration *registration,
		      struct rail *rail)
{
	add(stale, rail,
	    registration->key); /* First, since another thread may get the key at once. */
	registration_close(registration, rail);
	plug_next_key(stale, rail);
}

static int check(struct stale_keys *stale, const struct rail *rail, uint64_t key)
{
	pthread_mutex_lock(&stale->lock);

	int error = stale->incomplete ? -ENOMEM : find(stale, rail, key) ? -EEXIST : 0;

	pthread_mutex_unlock(&stale->lock);
	return error;
}

int stale_keys_register(struct stale_keys *stale, struct registration *registration,
			struct rail *rail, const struct memory_range *range)
{
	for (int tries = 1;; tries++) {
		int error = registration_open(registration, rail, range);

		if (error)
			return error;
		error = check(stale, rail, registration->key);
		if (error)
			registration_close(registration, rail);
		if (error != -EEXIST || tries == MAX_TRIES)
			return error;
		plug_next_key(stale, rail);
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

	registration_close(&entry->plug, entry->rail);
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
