/*
 * The sender's side of matching. The k-th send with a tag takes the k-th buffer with that tag,
 * in whatever order the adverts arrive.
 */
#ifndef WEFT_TRANSPORT_P2P_ADVERT_RX_H
#define WEFT_TRANSPORT_P2P_ADVERT_RX_H

#include "transport/p2p/sender.h"

void advert_rx_receive(struct connection *connection, const char *message, size_t length);

static inline bool advert_rx_are_known(const struct sender *sender)
{
	return sender->oldest != sender->known;
}

static inline const struct wire_buffer *advert_rx_oldest(const struct sender *sender)
{
	return &sender->adverts[sender->oldest % WIRE_RING].buffer;
}

/* The number of an advert that was taken since the last poll. */
static inline uint64_t advert_rx_number_of(const struct sender *sender,
					   const struct wire_buffer *advert)
{
	size_t place = (size_t)((const char *)advert - (const char *)sender->adverts) /
		       sizeof(sender->adverts[0]);

	return sender->known - 1 - (sender->known - 1 - place) % WIRE_RING;
}

/* Whether such an advert allows immediates. Ask only once, since this clears its mark. */
static inline bool advert_rx_allow_immediates(struct sender *sender,
					      const struct wire_buffer *advert)
{
	if (likely(!sender->without_immediates))
		return true;

	uint64_t bit = UINT64_C(1) << advert_rx_number_of(sender, advert) % WIRE_RING;
	bool allows = !(sender->without_immediates & bit);

	sender->without_immediates &= ~bit;
	return allows;
}

/* Call this only while no buffer is taken out of turn. */
static inline void advert_rx_take_oldest(struct sender *sender)
{
	debug_assert(advert_rx_are_known(sender) && !sender->taken_early);
	sender->oldest++;
}

const struct wire_buffer *advert_rx_take_out_of_turn(struct connection *connection, int32_t tag);

/*
 * Takes the next buffer with this tag, or returns NULL if it is not known yet. The result lasts
 * until the next poll.
 */
static inline const struct wire_buffer *advert_rx_take_for(struct connection *connection,
							   int32_t tag)
{
	struct sender *sender = sender_of(connection);
	const struct wire_buffer *oldest = advert_rx_oldest(sender);

	if (!advert_rx_are_known(sender))
		return NULL;
	if (unlikely(oldest->tag != tag || sender->taken_early))
		return advert_rx_take_out_of_turn(connection, tag);
	advert_rx_take_oldest(sender);
	return oldest;
}

#endif
