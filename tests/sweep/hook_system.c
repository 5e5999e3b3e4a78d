/* Memory, descriptors and the PCI tree. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hwloc.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sweep/hooks.h"

WRAPPED(malloc);
WRAPPED(calloc);
WRAPPED(realloc);
WRAPPED(free);
WRAPPED(mmap);
WRAPPED(munmap);
WRAPPED(open);
WRAPPED(eventfd);
WRAPPED(memfd_create);
WRAPPED(syscall);
WRAPPED(ioctl);
WRAPPED(realpath);
WRAPPED(dlopen);
WRAPPED(hwloc_topology_init);
WRAPPED(hwloc_topology_load);
WRAPPED(hwloc_topology_destroy);

struct pretence pretence;

static bool fails_with(int error, enum fault_kind kind, const char *call)
{
	bool fails = fault_strikes(kind, call);

	if (fails)
		errno = error;
	return fails;
}

static bool lacks_memory(const char *call)
{
	return fails_with(ENOMEM, FAULT_ALLOCATION, call);
}

static bool lacks_descriptors(const char *call)
{
	return fails_with(EMFILE, FAULT_DESCRIPTOR, call);
}

static void *note_block(void *block)
{
	ledger_add(HELD_BLOCKS, block != NULL);
	return block;
}

void *__wrap_malloc(size_t size)
{
	return lacks_memory("malloc") ? NULL : note_block(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
	return lacks_memory("calloc") ? NULL : note_block(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
	if (lacks_memory("realloc"))
		return NULL;
	ledger_add(HELD_BLOCKS, block == NULL);
	return __real_realloc(block, size);
}

void __wrap_free(void *block)
{
	ledger_add(HELD_BLOCKS, -(block != NULL));
	__real_free(block);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (lacks_memory("mmap"))
		return MAP_FAILED;
	ledger_add(HELD_MAPPED_BYTES, (long)size);
	return __real_mmap(address, size, protection, flags, fd, offset);
}

int __wrap_munmap(void *address, size_t size)
{
	ledger_add(HELD_MAPPED_BYTES, -(long)size);
	return __real_munmap(address, size);
}

static bool is_pretended(const char *path)
{
	return pretence.card_path &&
	       (strstr(path, "/sys/class/net/") || strstr(path, CARD_ADDRESS));
}

static int open_speed(void)
{
	int fd = __real_memfd_create("speed", 0);

	CHECK(dprintf(fd, "%s\n", pretence.card_speed) > 0 && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}

char *__wrap_realpath(const char *path, char *resolved)
{
	if (lacks_memory("realpath"))
		return NULL;
	if (!is_pretended(path))
		return __real_realpath(path, resolved);
	snprintf(resolved, PATH_MAX, "%s", pretence.card_path);
	return resolved;
}

int __wrap_open(const char *path, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);

	mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;

	va_end(arguments);
	if (lacks_descriptors("open"))
		return -1;
	return is_pretended(path) ? open_speed() : __real_open(path, flags, mode);
}

int __wrap_eventfd(unsigned int count, int flags)
{
	return lacks_descriptors("eventfd") ? -1 : __real_eventfd(count, flags);
}

int __wrap_memfd_create(const char *name, unsigned int flags)
{
	return lacks_descriptors("memfd_create") ? -1 : __real_memfd_create(name, flags);
}

long __wrap_syscall(long number, ...)
{
	va_list arguments;

	CHECK_INT(number, ==, SYS_userfaultfd);
	va_start(arguments, number);

	int flags = va_arg(arguments, int);

	va_end(arguments);
	if (pretence.old_kernel && flags & ~(O_CLOEXEC | O_NONBLOCK)) {
		errno = EINVAL;
		return -1;
	}
	return lacks_descriptors("userfaultfd") ? -1 : __real_syscall(number, flags);
}

/* Those of userfaultfd, which allocate in the kernel. */
int __wrap_ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);

	void *argument = va_arg(arguments, void *);

	va_end(arguments);
	return lacks_memory("ioctl") ? -1 : __real_ioctl(fd, request, argument);
}

/* A real failure, so that dlerror() has something to say. */
void *__wrap_dlopen(const char *path, int flags)
{
	return __real_dlopen(lacks_descriptors("dlopen") ? "/dev/null/library" : path, flags);
}

int __wrap_hwloc_topology_init(hwloc_topology_t *topology)
{
	int error = lacks_memory("hwloc_topology_init") ? -1 : __real_hwloc_topology_init(topology);

	ledger_add(HELD_TOPOLOGIES, !error);
	return error;
}

int __wrap_hwloc_topology_load(hwloc_topology_t topology)
{
	return lacks_descriptors("hwloc_topology_load") ? -1 : __real_hwloc_topology_load(topology);
}

void __wrap_hwloc_topology_destroy(hwloc_topology_t topology)
{
	ledger_add(HELD_TOPOLOGIES, -1);
	__real_hwloc_topology_destroy(topology);
}
