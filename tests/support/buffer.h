/* Host and GPU buffers, and their registration. */
#ifndef SUPPORT_BUFFER_H
#define SUPPORT_BUFFER_H

#include "support/net.h"

struct buffer {
	char *data; /* page-aligned */
	size_t size;
	int memory;
	struct end end;
	void *mhandle;
};

struct buffer buffer_alloc(int memory, size_t size);
void buffer_free(const struct buffer *buffer);

/* As NCCL registers its own: GPU memory by a dma-buf that is closed at once. */
void buffer_register(struct buffer *buffer, const struct end *end);
void buffer_deregister(const struct buffer *buffer);

/* Allocates and registers; deregisters and frees. */
struct buffer buffer_open(const struct end *end, int memory, size_t size);
void buffer_close(const struct buffer *buffer);

struct slice buffer_slice(const struct buffer *buffer, size_t offset, size_t size);
struct slice buffer_whole(const struct buffer *buffer);

#endif
