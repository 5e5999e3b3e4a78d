/*
 * The stand-in for a dmabuf, made by the CUDA stand-in and read by the device:
 * a memfd as long as the exported range that starts with this record.
 */
#ifndef SOFT_DMABUF_H
#define SOFT_DMABUF_H

#include <stdint.h>

#define SOFT_DMABUF_MAGIC 0x66756261646d6673ull

struct soft_dmabuf {
	uint64_t magic;
	uint64_t backing_inode; /* tells a reused descriptor number from the real one */
	uint64_t backing_offset;
	uint64_t length;
	int backing_fd; /* the allocation's memfd, in the exporting process */
};

#endif
