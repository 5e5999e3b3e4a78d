#include "gpu/gdrcopy.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>

#include "base/macros.h"

enum { GPU_PAGE = 64 << 10, PIN_FORCE_PCIE = 1 };

/* GDRCopy is not thread-safe, so the lock is held across each call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int holders;
static void *library, *session;

/* The interface of libgdrapi.so.2, declared here so that weft builds without its header. */
static struct {
	void *(*open)(void);
	int (*close)(void *session);
	int (*pin_buffer)(void *session, unsigned long address, size_t size, uint64_t token,
			  uint32_t address_space, struct gdrcopy_pin *pin);
	/* from 2.5 on */
	int (*pin_buffer_v2)(void *session, unsigned long address, size_t size, uint32_t flags,
			     struct gdrcopy_pin *pin);
	int (*unpin_buffer)(void *session, struct gdrcopy_pin pin);
	int (*map)(void *session, struct gdrcopy_pin pin, void **start, size_t size);
	int (*unmap)(void *session, struct gdrcopy_pin pin, void *start, size_t size);
} gdr;

#define RESOLVE(name) (gdr.name = dlsym(library, "gdr_" #name))

static const char *open_session(void)
{
	if (!(RESOLVE(open) && RESOLVE(close) && RESOLVE(pin_buffer) && RESOLVE(unpin_buffer) &&
	      RESOLVE(map) && RESOLVE(unmap)))
		return "libgdrapi.so.2 lacks some of GDRCopy's functions";
	RESOLVE(pin_buffer_v2);
	session = gdr.open();
	return session ? NULL : "GDRCopy cannot open /dev/gdrdrv";
}

static const char *open_library(void)
{
	library = dlopen("libgdrapi.so.2", RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return "libgdrapi.so.2 cannot be loaded";

	const char *problem = open_session();

	if (problem)
		dlclose(library);
	return problem;
}

const char *gdrcopy_hold(void)
{
	pthread_mutex_lock(&lock);

	const char *problem = holders ? NULL : open_library();

	holders += !problem;
	pthread_mutex_unlock(&lock);
	return problem;
}

void gdrcopy_release(void)
{
	pthread_mutex_lock(&lock);
	if (--holders == 0) {
		gdr.close(session);
		dlclose(library);
	}
	pthread_mutex_unlock(&lock);
}

static int pin(struct gdrcopy_mapping *mapping, uintptr_t first_page, bool over_pcie)
{
	if (!over_pcie)
		return gdr.pin_buffer(session, first_page, mapping->length, 0, 0, &mapping->pin);
	if (!gdr.pin_buffer_v2)
		return ENOTSUP;
	return gdr.pin_buffer_v2(session, first_page, mapping->length, PIN_FORCE_PCIE,
				 &mapping->pin);
}

/* GDRCopy pins any range, but maps only one that starts with a GPU page. */
int gdrcopy_map(struct gdrcopy_mapping *mapping, const void *address, size_t length, bool over_pcie,
		char **bytes)
{
	size_t offset = (uintptr_t)address % GPU_PAGE;

	mapping->length = ROUND_UP(offset + length, GPU_PAGE);
	pthread_mutex_lock(&lock);

	int error = pin(mapping, (uintptr_t)address - offset, over_pcie);

	if (!error) {
		error = gdr.map(session, mapping->pin, &mapping->start, mapping->length);
		if (error)
			gdr.unpin_buffer(session, mapping->pin);
		else
			*bytes = (char *)mapping->start + offset;
	}
	pthread_mutex_unlock(&lock);
	return error;
}

void gdrcopy_unmap(const struct gdrcopy_mapping *mapping)
{
	pthread_mutex_lock(&lock);
	gdr.unmap(session, mapping->pin, mapping->start, mapping->length);
	gdr.unpin_buffer(session, mapping->pin);
	pthread_mutex_unlock(&lock);
}
