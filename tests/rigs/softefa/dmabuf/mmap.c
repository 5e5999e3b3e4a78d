/*
 * Preloaded: does for mmap of an imitated dma-buf what the GPU's kernel driver does for a real one.
 * Without it, the mapping would show the record that the descriptor holds.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "soft_dmabuf.h"

enum { KERNEL_ENOTSUPP = 524 }; /* what NVIDIA's driver answers; libc has no name for it */

static void *next_mmap(void *address, size_t length, int access, int flags, int fd, off_t offset)
{
	static __typeof__(mmap) *_Atomic next;

	if (!next)
		next = dlsym(RTLD_NEXT, "mmap");
	return next(address, length, access, flags, fd, offset);
}

/* Only memory files have seals, so no device is ever read. */
static bool is_dmabuf(int fd, struct soft_dmabuf *dmabuf)
{
	int saved = errno;
	bool is_one = fcntl(fd, F_GET_SEALS) >= 0 && soft_dmabuf_read(fd, dmabuf);

	errno = saved;
	return is_one;
}

static void *refuse(int error)
{
	errno = error;
	return MAP_FAILED;
}

void *mmap(void *address, size_t length, int access, int flags, int fd, off_t offset)
{
	struct soft_dmabuf dmabuf;

	if ((flags & MAP_ANONYMOUS) || !is_dmabuf(fd, &dmabuf))
		return next_mmap(address, length, access, flags, fd, offset);
	if ((uint64_t)offset > dmabuf.length || length > dmabuf.length - offset ||
	    !soft_dmabuf_is_backed(&dmabuf))
		return refuse(EINVAL);
	switch (dmabuf.mapping) {
	case MAPS_THE_GPU:
		return next_mmap(address, length, access, flags, dmabuf.backing_fd,
				 (off_t)dmabuf.backing_offset + offset);
	case MAPS_OTHER_MEMORY:
		return next_mmap(address, length, access, (flags & ~MAP_SHARED) | MAP_PRIVATE, fd,
				 offset);
	default:
		return refuse(KERNEL_ENOTSUPP);
	}
}

void *mmap64(void *address, size_t length, int access, int flags, int fd, off64_t offset)
{
	return mmap(address, length, access, flags, fd, offset);
}
