#include "base/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"

/* A reader may be inside an older copy at any time, so none is ever freed. */
struct copy {
	struct copy *older;
	const char *entries[];
};

static struct copy *newest;

const char *environment_get(const char *name)
{
	const char *value = getenv(name);

	return value && !parse_is_word(value, "") ? value : NULL;
}

static bool is_replaced(const char *entry, const char *const *assignments, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strncmp(entry, assignments[i], strcspn(assignments[i], "=") + 1))
			return true;
	return false;
}

bool environment_publish_all(const char *const *assignments, size_t count)
{
	size_t present = 0, kept = 0;
	char **current = environ;

	if (!count)
		return true;
	while (current && current[present])
		present++;

	struct copy *copy =
		calloc(1, sizeof(*copy) + (present + count + 1) * sizeof(copy->entries[0]));

	if (!copy)
		return false;
	for (size_t i = 0; i < present && current[i]; i++)
		if (!is_replaced(current[i], assignments, count))
			copy->entries[kept++] = current[i];
	memcpy(&copy->entries[kept], assignments, count * sizeof(*assignments));
	copy->older = __atomic_exchange_n(&newest, copy, __ATOMIC_RELAXED);
	__atomic_store_n(&environ, (char **)copy->entries, __ATOMIC_RELEASE);
	return true;
}
