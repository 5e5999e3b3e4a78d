/*
 * The sender's side of matching. The k-th send with a tag takes the k-th buffer with that tag,
 * in whatever order the advertisements arrive.
 */
#ifndef WEFT_TRANSPORT_OFFERS_H
#define WEFT_TRANSPORT_OFFERS_H

#include "transport/connection.h"

void offers_receive(struct connection *connection, const char *message, size_t length);

static inline uint64_t offer_bit(uint64_t number)
{
	return UINT64_C(1) << number % WIRE_WINDOW;
}

/* The offer's contents last until the next poll. */
static inline void offers_take(struct sender *sender, uint64_t number)
{
	sender->taken |= offer_bit(number);
	for (uint64_t bit; sender->taken & (bit = offer_bit(sender->oldest)); sender->oldest++) {
		sender->taken &= ~bit;
		sender->present &= ~bit;
	}
}

/* NULL if the buffer for the next send with this tag is not known yet. */
static inline const struct offer *offers_take_for(struct sender *sender, int32_t tag)
{
	for (uint64_t number = sender->oldest; number != sender->known; number++) {
		const struct offer *offer = &sender->offers[number % WIRE_WINDOW];

		if (offer->tag == tag && !(sender->taken & offer_bit(number))) {
			offers_take(sender, number);
			return offer;
		}
	}
	return NULL;
}

#endif
