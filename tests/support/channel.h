/* A link with a registered buffer at each end, for one message at a time. */
#ifndef SUPPORT_CHANNEL_H
#define SUPPORT_CHANNEL_H

#include "support/buffer.h"
#include "support/link.h"
#include "support/request.h"

struct channel {
	struct link link;
	struct buffer source, sink;
	uint64_t seed; /* of the latest message */
};

/* Adds the buffers to a link; removes them. */
struct channel channel_on(struct link link, int from_memory, int to_memory, size_t size);
void channel_release(const struct channel *channel);

/* The same with a link of its own, in the newest version. */
struct channel channel_open(int memory, size_t size);
void channel_close(const struct channel *channel);

/* Requests not yet posted: for a fresh payload, and for room that is poisoned, with a guard. */
struct request channel_send(struct channel *channel, size_t size);
struct request channel_recv(const struct channel *channel, size_t room);

/* The finished receive must have brought `size` bytes of the latest message, and no more. */
void channel_check(const struct channel *channel, const struct request *recv, size_t size);

/* Finishes and checks both requests. */
void channel_finish(const struct channel *channel, struct request *send, struct request *recv);

/* Moves and checks one message, whose receive is posted first. Returns that receive. */
struct request channel_transfer(struct channel *channel, size_t size);

/* Shows that a link carries data. */
void link_check(struct link link);

#endif
