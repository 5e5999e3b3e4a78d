/* Takes the place of libgdrapi and of its kernel module, over either CUDA stand-in. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "softcuda.h"
#include "softgdr.h"

enum { GPU_PAGE = 64 << 10, FORCE_PCIE = 1, MAJOR = 2, MINOR = 5 };

struct gdr_session {
	__typeof__(softcuda_backing) *backing;
};

struct gdr_pin {
	uint64_t address, size; /* of whole GPU pages */
	bool was_aligned;
	char *mapping;
};

static _Atomic int64_t live_objects;

static bool is_set_to(const char *name, const char *value)
{
	return !strcmp(getenv(name) ?: "", value);
}

static bool has_fault(const char *fault)
{
	return is_set_to("SOFTGDR_FAULT", fault);
}

static void require(bool holds, const char *misuse)
{
	if (holds)
		return;
	fprintf(stderr, "softgdr: %s\n", misuse);
	abort();
}

struct gdr_session *gdr_open(void)
{
	/* The handle is kept, as the driver is never unloaded. */
	void *cuda = has_fault("open") ? NULL : dlopen("libcuda.so.1", RTLD_NOW);
	void *backing = cuda ? dlsym(cuda, "softcuda_backing") : NULL;
	struct gdr_session *session = backing ? calloc(1, sizeof(*session)) : NULL;

	if (session) {
		session->backing = backing;
		live_objects++;
	}
	return session;
}

int gdr_close(struct gdr_session *session)
{
	/* The real library unpins what is left. Here it stays counted, for a test to find. */
	free(session);
	live_objects--;
	return 0;
}

/*
 * Goes through a pin's pieces of GPU memory, and maps them if there is a place for that. A real
 * allocation fills its GPU pages and one of a stand-in may not, so a page needs only some.
 */
static bool visit_pieces(const struct gdr_session *session, const struct gdr_pin *pin, size_t size,
			 char *place)
{
	uint64_t backed_until = 0, offset, length;

	for (uint64_t at = 0; at < size; at += length) {
		int fd = session->backing(pin->address + at, &offset, &length);

		if (fd < 0) {
			length = getpagesize();
			if ((at + length) % GPU_PAGE == 0 && backed_until + GPU_PAGE <= at + length)
				return false;
			continue;
		}
		length = length < size - at ? length : size - at;
		backed_until = at + length;
		if (place && mmap(place + at, length, PROT_READ | PROT_WRITE,
				  MAP_FIXED | (has_fault("lies") ? MAP_PRIVATE : MAP_SHARED), fd,
				  (off_t)offset) == MAP_FAILED)
			return false;
	}
	return true;
}

int gdr_pin_buffer_v2(struct gdr_session *session, unsigned long address, size_t size,
		      uint32_t flags, struct gdr_pin **pin)
{
	uint64_t skipped = address % GPU_PAGE;
	struct gdr_pin wanted = {
		.address = address - skipped,
		.size = (skipped + size + GPU_PAGE - 1) / GPU_PAGE * GPU_PAGE,
		.was_aligned = !skipped,
	};

	if (flags && (flags != FORCE_PCIE || !is_set_to("SOFTCUDA_PCIE_MAPPING", "1")))
		return EINVAL;
	if (!size || !visit_pieces(session, &wanted, wanted.size, NULL))
		return EINVAL;
	*pin = has_fault("pin") ? NULL : malloc(sizeof(**pin));
	if (!*pin)
		return ENOMEM;
	**pin = wanted;
	live_objects++;
	return 0;
}

int gdr_pin_buffer(struct gdr_session *session, unsigned long address, size_t size, uint64_t token,
		   uint32_t space, struct gdr_pin **pin)
{
	return gdr_pin_buffer_v2(session, address, size, 0, pin);
}

int gdr_unpin_buffer(struct gdr_session *session, struct gdr_pin *pin)
{
	require(!pin->mapping, "a buffer was unpinned while it was mapped");
	free(pin);
	live_objects--;
	return 0;
}

int gdr_map(struct gdr_session *session, struct gdr_pin *pin, void **mapping, size_t size)
{
	if (pin->mapping)
		return EAGAIN;
	if (!pin->was_aligned || size > pin->size)
		return EINVAL;

	char *place = has_fault("map")
			      ? MAP_FAILED
			      : mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (place == MAP_FAILED)
		return ENOMEM;
	if (!visit_pieces(session, pin, size, place)) {
		munmap(place, size);
		return EINVAL;
	}
	*mapping = pin->mapping = place;
	live_objects++;
	return 0;
}

int gdr_unmap(struct gdr_session *session, struct gdr_pin *pin, void *mapping, size_t size)
{
	if (!pin->mapping)
		return EINVAL;
	require(mapping == pin->mapping, "gdr_unmap got an address that gdr_map did not give");
	munmap(mapping, size);
	pin->mapping = NULL;
	live_objects--;
	return 0;
}

int gdr_get_info(struct gdr_session *session, struct gdr_pin *pin, struct gdr_facts *facts)
{
	*facts = (struct gdr_facts){
		.address = pin->address,
		.size = pin->size,
		.page_size = GPU_PAGE,
		.is_mapped = pin->mapping != NULL,
		.combines_writes = pin->mapping != NULL,
	};
	return 0;
}

/* Its structure ends with the kind of mapping: 0 for none, and 1 for write-combining. */
int gdr_get_info_v2(struct gdr_session *session, struct gdr_pin *pin, struct gdr_facts *facts)
{
	*(int *)(facts + 1) = pin->mapping != NULL;
	return gdr_get_info(session, pin, facts);
}

/* As in the real library, an aligned word moves in one piece. */
int gdr_copy_to_mapping(struct gdr_pin *pin, void *to, const void *from, size_t size)
{
	if (!pin->mapping)
		return EINVAL;
	if (size == sizeof(uint64_t) && ((uintptr_t)to | (uintptr_t)from) % size == 0)
		*(volatile uint64_t *)to = *(const volatile uint64_t *)from;
	else
		memcpy(to, from, size);
	return 0;
}

int gdr_copy_from_mapping(struct gdr_pin *pin, void *to, const void *from, size_t size)
{
	return gdr_copy_to_mapping(pin, to, from, size);
}

void gdr_runtime_get_version(int *major, int *minor)
{
	*major = MAJOR;
	*minor = MINOR;
}

int gdr_driver_get_version(struct gdr_session *session, int *major, int *minor)
{
	gdr_runtime_get_version(major, minor);
	return 0;
}

int64_t softgdr_live_objects(void)
{
	return live_objects;
}
