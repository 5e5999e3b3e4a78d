/*
 * What lets a connection's usual send or receive skip nearly every test and look-up: it is in the
 * same region as the one before, and nothing rare is going on.
 *
 * A call that has gone the long way opens the shortcut if it finds all in order. Whatever upsets
 * that order must close it: a failure, a departure, a stalled post or advertisement, an early
 * message, an offer taken out of turn or that allows no immediate, or the closing of a handle.
 */
#ifndef WEFT_TRANSPORT_SHORTCUT_H
#define WEFT_TRANSPORT_SHORTCUT_H

#include "memory/region.h"

struct shortcut {
	uint64_t longest_send, longest_receive; /* 0 if closed; never more than the region has */
	uint64_t handle_id;
	uintptr_t start;
	size_t length;
	struct handle *handle;
	union {
		const struct registration *on_rail; /* of a sender */
		uint64_t remote_bias;               /* of a receiver */
	};
};

static inline void shortcut_close(struct shortcut *shortcut)
{
	shortcut->longest_send = shortcut->longest_receive = 0;
}

/* Returns the limit that opens it. */
static inline uint64_t shortcut_aim(struct shortcut *shortcut, struct handle *handle, uint64_t id,
				    const struct region *region, uint32_t longest)
{
	shortcut->handle_id = id;
	shortcut->start = (uintptr_t)region->start;
	shortcut->length = region->length;
	shortcut->handle = handle;
	return MIN(longest, region->length);
}

/* `longest` is one of its two limits. No empty buffer passes. */
static inline bool shortcut_admits(const struct shortcut *shortcut, uint64_t longest,
				   const void *data, size_t size, uint64_t handle_id)
{
	return likely(size - 1 < longest && handle_id == shortcut->handle_id &&
		      (uintptr_t)data - shortcut->start <= shortcut->length - size);
}

#endif
