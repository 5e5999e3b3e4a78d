/*
 * A library that is loaded at run time, so that weft loads even where that is missing or too old,
 * and can say so. It is never unloaded.
 */
#ifndef WEFT_BASE_SHARED_LIBRARY_H
#define WEFT_BASE_SHARED_LIBRARY_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct shared_library {
	const char *const *files; /* its soname, then other places to look; ends with NULL */
	const char *marker;       /* a function that every release of it has */
	/* Looks its functions up. Returns NULL, or what completes "FILE ...", such as "is too old".
	 */
	const char *(*bind)(const struct shared_library *library);

	pthread_mutex_t lock;
	atomic_bool is_bound;
	void *handle;
	const char *path; /* of the copy in use */
	char problem[512];
};

#define SHARED_LIBRARY(...)                                    \
	{                                                      \
		__VA_ARGS__, .lock = PTHREAD_MUTEX_INITIALIZER \
	}

/* Takes the copy that the process has, or else the first that binds. Returns NULL, or why not. */
const char *shared_library_load(struct shared_library *library);

/*
 * For `bind`; NULL if there is no such function. `versions` lists those of the symbol that would
 * do, the best first, and ends with NULL. Without a list, any version does.
 */
void *shared_library_function(const struct shared_library *library, const char *name,
			      const char *const *versions);

#endif
