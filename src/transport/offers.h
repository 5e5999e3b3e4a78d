/*
 * The sender's side of matching. The k-th send with a tag takes the k-th buffer with that tag,
 * in whatever order the advertisements arrive.
 */
#ifndef WEFT_TRANSPORT_OFFERS_H
#define WEFT_TRANSPORT_OFFERS_H

#include "transport/connection.h"

void offers_receive(struct connection *connection, const char *message, size_t length);

/* NULL if the buffer for the next send with this tag is not known yet. Lasts until the next poll.
 */
const struct wire_buffer *offers_take_for(struct sender *sender, int32_t tag);

/* The same where that is the oldest offer and all is in order, but it takes nothing. Else NULL. */
static inline const struct wire_buffer *offers_next_for(const struct sender *sender, int32_t tag)
{
	const struct wire_buffer *offer = &sender->offers[sender->oldest % WIRE_WINDOW];

	return likely(sender->oldest != sender->known && offer->tag == tag && !sender->taken_early)
		       ? offer
		       : NULL;
}

static inline void offers_take_next(struct sender *sender)
{
	sender->oldest++;
}

#endif
