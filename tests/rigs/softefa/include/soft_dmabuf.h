/*
 * The stand-in for a dmabuf, made by the CUDA stand-in and read by the device:
 * a memfd as long as the exported range that starts with this record.
 */
#ifndef SOFT_DMABUF_H
#define SOFT_DMABUF_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOFT_DMABUF_MAGIC 0x66756261646d6673ull

/* What mmap of it gives; see ../dmabuf/mmap.c. */
enum soft_mapping { MAPS_NOTHING, MAPS_THE_GPU, MAPS_OTHER_MEMORY };

struct soft_dmabuf {
	uint64_t magic;
	uint64_t backing_inode; /* tells a reused descriptor number from the real one */
	uint64_t backing_offset;
	uint64_t length;
	int backing_fd; /* the allocation's memfd, in the exporting process */
	enum soft_mapping mapping;
};

static inline bool soft_dmabuf_read(int fd, struct soft_dmabuf *dmabuf)
{
	return pread(fd, dmabuf, sizeof(*dmabuf), 0) == sizeof(*dmabuf) &&
	       dmabuf->magic == SOFT_DMABUF_MAGIC;
}

/* False once the allocation has been freed. */
static inline bool soft_dmabuf_is_backed(const struct soft_dmabuf *dmabuf)
{
	struct stat backing;

	return !fstat(dmabuf->backing_fd, &backing) && backing.st_ino == dmabuf->backing_inode;
}

#endif
