/*
 * The fast path lets a send or a receive skip nearly every test and look-up. It applies if the
 * buffer is in the same region as the one before, and nothing rare is going on.
 *
 * A call on the slow path enables it if it finds all in order. Each of these must disable it: a
 * failure, the peer's departure, a stalled post or advert, an early eager message, an advert that
 * was taken out of turn or allows no immediate, and a deregistration.
 */
#ifndef WEFT_TRANSPORT_CONN_FAST_PATH_H
#define WEFT_TRANSPORT_CONN_FAST_PATH_H

#include "memory/region.h"

struct fast_path {
	/*
	 * The longest message that may take it: 0 while it is disabled, and never more than the
	 * region.
	 */
	uint64_t longest_send, longest_receive;
	uint64_t longest_whole_send; /* the same, for a send that is not scheduled either */
	uint64_t mr_id;
	uintptr_t start;
	size_t length;
	struct mr *mr;
	union {
		const struct registration *on_rail; /* of a sender */
		uint64_t remote_bias;               /* of a receiver */
	};
};

static inline void fast_path_disable(struct fast_path *fast_path)
{
	fast_path->longest_send = fast_path->longest_receive = fast_path->longest_whole_send = 0;
}

/*
 * Points it at a region. The caller stores the result in its limit, which enables it.
 */
static inline uint64_t fast_path_enable(struct fast_path *fast_path, struct mr *mr, uint64_t id,
					const struct region *region, uint32_t longest)
{
	fast_path->mr_id = id;
	fast_path->start = (uintptr_t)region->start;
	fast_path->length = region->length;
	fast_path->mr = mr;
	return MIN(longest, region->length);
}

/* Whether a buffer may take it. `longest` is one of its limits. No empty buffer passes. */
static inline bool fast_path_admits(const struct fast_path *fast_path, uint64_t longest,
				    const void *data, size_t size, uint64_t mr_id)
{
	return likely(size - 1 < longest && mr_id == fast_path->mr_id &&
		      (uintptr_t)data - fast_path->start <= fast_path->length - size);
}

#endif
