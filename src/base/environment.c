#include "base/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A reader may be inside an older copy at any time, so none is ever freed. */
struct copy {
	struct copy *older;
	const char *entries[];
};

static struct copy *newest;

bool environment_publish(const char *assignment)
{
	size_t prefix = strcspn(assignment, "=") + 1, count = 0, kept = 0;
	char **current = environ;

	while (current && current[count])
		count++;

	struct copy *copy = calloc(1, sizeof(*copy) + (count + 2) * sizeof(copy->entries[0]));

	if (!copy)
		return false;
	for (size_t i = 0; i < count; i++)
		if (strncmp(current[i], assignment, prefix) != 0)
			copy->entries[kept++] = current[i];
	copy->entries[kept] = assignment;
	copy->older = newest;
	newest = copy;
	__atomic_store_n(&environ, (char **)copy->entries, __ATOMIC_RELEASE);
	return true;
}
