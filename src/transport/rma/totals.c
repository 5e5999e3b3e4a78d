#include "transport/rma/totals.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/pages.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list all = { &all, &all };

static struct totals *find_or_add(const void *start, size_t size)
{
	list_for_each(node, &all) {
		struct totals *totals = owner_of(node, struct totals, link);

		if (totals->start == start && totals->size == size)
			return totals;
	}

	struct totals *totals = malloc(sizeof(*totals));
	uint64_t *words = totals ? pages_map(size) : NULL;

	if (!words) {
		free(totals);
		return NULL;
	}
	*totals = (struct totals){ .words = words, .start = start, .size = size };
	list_append(&all, &totals->link);
	return totals;
}

struct totals *totals_acquire(const void *start, size_t size)
{
	pthread_mutex_lock(&lock);

	struct totals *totals = find_or_add(start, size);

	if (totals)
		totals->references++;
	pthread_mutex_unlock(&lock);
	return totals;
}

void totals_release(struct totals *totals)
{
	if (!totals)
		return;
	pthread_mutex_lock(&lock);
	if (--totals->references == 0) {
		list_remove(&totals->link);
		pages_unmap(totals->words, totals->size);
		free(totals);
	}
	pthread_mutex_unlock(&lock);
}
