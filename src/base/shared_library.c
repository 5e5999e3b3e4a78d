#include "base/shared_library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void *shared_library_function(const struct shared_library *library, const char *name,
			      const char *const *versions)
{
	void *own = dlsym(library->handle, name), *global = dlsym(RTLD_DEFAULT, name);

	/* As the dynamic linker would, let a preloaded tracer or profiler come first. */
	if (global && global != own)
		return global;
	for (; versions && *versions; versions++)
		if ((own = dlvsym(library->handle, name, *versions)))
			break;
	return own;
}

static void add_problem(struct shared_library *library, const char *first, const char *second)
{
	size_t used = strlen(library->problem);

	snprintf(library->problem + used, sizeof(library->problem) - used, "%s%s%s%s",
		 used ? "; " : "", first, *second ? " " : "", second);
}

static const char *file_of(const void *function)
{
	Dl_info place;

	return function && dladdr(function, &place) ? place.dli_fname : NULL;
}

/* Takes the handle. */
static bool try_copy(struct shared_library *library, void *handle, const char *file)
{
	const char *path = file_of(dlsym(handle, library->marker));

	library->handle = handle;

	const char *flaw = path ? library->bind(library) : "is another library";

	if (flaw) {
		add_problem(library, path ?: file, flaw);
		dlclose(handle);
		return false;
	}
	library->path = path;
	library->is_bound = true;
	return true;
}

/* Beside a copy in the global scope, a second one would call the first one's functions. */
static void *find_loaded(const struct shared_library *library)
{
	const char *global = file_of(dlsym(RTLD_DEFAULT, library->marker));

	return dlopen(global ?: library->files[0], RTLD_NOW | RTLD_NOLOAD);
}

static void load(struct shared_library *library)
{
	void *handle = find_loaded(library);

	library->problem[0] = '\0';
	if (handle) {
		if (!try_copy(library, handle, library->files[0]))
			add_problem(library, "this process has loaded it already", "");
		return;
	}
	for (const char *const *file = library->files; *file; file++) {
		handle = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
		if (!handle)
			add_problem(library, dlerror() ?: *file, "");
		else if (try_copy(library, handle, *file))
			return;
	}
}

const char *shared_library_load(struct shared_library *library)
{
	if (library->is_bound)
		return NULL;
	pthread_mutex_lock(&library->lock);
	if (!library->is_bound)
		load(library);
	pthread_mutex_unlock(&library->lock);
	return library->is_bound ? NULL : library->problem;
}
