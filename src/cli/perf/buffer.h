/*
 * A ring of message slots in host or GPU memory, registered as one region. Message n of a round
 * uses slot n modulo the slot count. Calls return 0, or -1 once they have complained.
 */
#ifndef WEFT_CLI_PERF_BUFFER_H
#define WEFT_CLI_PERF_BUFFER_H

#include "cli/perf/plugin.h"

enum registration { REGISTRATION_HOST, REGISTRATION_CUDA, REGISTRATION_DMABUF };

struct buffer {
	enum registration registration;
	unsigned slot_count;
	struct span region;
	unsigned char *staging; /* For GPU memory: one slot that the CPU can reach. */

	size_t message_size;
	size_t stride;
};

int buffer_create(struct buffer *buffer, enum registration registration, unsigned slot_count,
		  size_t largest_message);
int buffer_register(struct buffer *buffer, struct plugin *plugin, void *comm);
void buffer_destroy(struct buffer *buffer);

/* Copies to or from the GPU, and waits until the bytes are there. */
int buffer_copy(void *to, const void *from, size_t size);

/* Makes a dma-buf of GPU memory that starts on a host page. The caller closes the descriptor. */
int buffer_export(const struct span *pages, int *fd);

/* Lays the slots out for messages of this size. */
void buffer_divide(struct buffer *buffer, size_t message_size);

static inline struct span buffer_slot(const struct buffer *buffer, uint64_t message)
{
	size_t offset = message % buffer->slot_count * buffer->stride;

	return (struct span){ (char *)buffer->region.data + offset, buffer->message_size,
			      buffer->region.mhandle };
}

/* Gives the slot of a message the payload of this seed. */
int buffer_fill(struct buffer *buffer, uint64_t message, uint64_t seed);
/* Readies a slot for that payload's arrival, and sets the guard bytes behind it. */
int buffer_poison(struct buffer *buffer, uint64_t message, uint64_t seed);
int buffer_verify(struct buffer *buffer, uint64_t message, uint64_t seed);

#endif
