/*
 * The sender's side of matching. The k-th send with a tag takes the k-th buffer with that tag,
 * in whatever order the advertisements arrive.
 */
#ifndef WEFT_TRANSPORT_OFFERS_H
#define WEFT_TRANSPORT_OFFERS_H

#include "transport/connection.h"

void offers_receive(struct connection *connection, const char *message, size_t length);

static inline bool offers_are_known(const struct sender *sender)
{
	return sender->oldest != sender->known;
}

static inline const struct wire_buffer *offers_oldest(const struct sender *sender)
{
	return &sender->offers[sender->oldest % WIRE_WINDOW].buffer;
}

/* Of an offer that was taken since the last poll. */
static inline uint64_t offers_number_of(const struct sender *sender,
					const struct wire_buffer *offer)
{
	size_t place = (size_t)((const char *)offer - (const char *)sender->offers) /
		       sizeof(sender->offers[0]);

	return sender->known - 1 - (sender->known - 1 - place) % WIRE_WINDOW;
}

/* Of the same, and to be asked once. */
static inline bool offers_allow_immediates(struct sender *sender, const struct wire_buffer *offer)
{
	if (likely(!sender->without_immediates))
		return true;

	uint64_t bit = UINT64_C(1) << offers_number_of(sender, offer) % WIRE_WINDOW;
	bool allows = !(sender->without_immediates & bit);

	sender->without_immediates &= ~bit;
	return allows;
}

/* Only while none is taken early. */
static inline void offers_take_oldest(struct sender *sender)
{
	debug_assert(offers_are_known(sender) && !sender->taken_early);
	sender->oldest++;
}

const struct wire_buffer *offers_take_out_of_turn(struct connection *connection, int32_t tag);

/* NULL if the next buffer with this tag is not known yet. Lasts until the next poll. */
static inline const struct wire_buffer *offers_take_for(struct connection *connection, int32_t tag)
{
	struct sender *sender = &connection->sender;
	const struct wire_buffer *oldest = offers_oldest(sender);

	if (!offers_are_known(sender))
		return NULL;
	if (unlikely(oldest->tag != tag || sender->taken_early))
		return offers_take_out_of_turn(connection, tag);
	offers_take_oldest(sender);
	return oldest;
}

#endif
