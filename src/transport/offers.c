#include "transport/offers.h"

#include <string.h>

/* A slot may have been given to another region by a later advertisement, which overtook this. */
static void learn_keys(struct connection *connection, unsigned int slot, uint64_t number,
		       const char *keys)
{
	struct remote_keys *known = &connection->sender.keys[slot];

	if (number <= known->number)
		return;
	known->number = number;
	memcpy(known->of_rail, keys, connection->peer->rails * sizeof(uint64_t));
}

/* Returns how many bytes the buffer takes up, or 0 if it is malformed. */
static size_t read_buffer(struct connection *connection, uint16_t short_number, const char *bytes,
			  size_t available)
{
	const struct wire_buffer *buffer = (const struct wire_buffer *)bytes;
	struct sender *sender = &connection->sender;

	if (unlikely(available < sizeof(*buffer)))
		return 0;

	bool has_keys = buffer->key_slot & BUFFER_KEYS_FOLLOW;
	unsigned int slot = buffer->key_slot & ~BUFFER_KEYS_FOLLOW;
	size_t length =
		sizeof(*buffer) + (has_keys ? connection->peer->rails * sizeof(uint64_t) : 0);
	int ahead = (int16_t)(short_number - (uint16_t)sender->oldest);
	uint64_t number = sender->oldest + (uint64_t)ahead;

	if (unlikely(available < length || slot >= WIRE_KEY_SLOTS || ahead >= WIRE_WINDOW))
		return 0;
	if (unlikely(ahead < 0 || (sender->present & offer_bit(number))))
		return length; /* A repetition. */
	if (unlikely(has_keys))
		learn_keys(connection, slot, number, bytes + sizeof(*buffer));
	sender->offers[number % WIRE_WINDOW] = (struct offer){
		buffer->address, buffer->size, buffer->tag, buffer->cookie, (uint8_t)slot,
	};
	sender->present |= offer_bit(number);
	return length;
}

static void advance_known(struct sender *sender)
{
	while (sender->known - sender->oldest < WIRE_WINDOW &&
	       (sender->present & offer_bit(sender->known))) {
		uint64_t number = sender->known++;

		if (sender->eager_is_open &&
		    sender->offers[number % WIRE_WINDOW].tag == sender->eager_tag) {
			sender->eager_is_open = false;
			offers_take(sender, number);
		}
	}
}

void offers_receive(struct connection *connection, const char *message, size_t length)
{
	const struct wire_header *header = (const struct wire_header *)message;
	bool valid =
		connection->is_sender && connection->is_established && connection->uses_adverts;
	size_t offset = sizeof(*header);

	for (unsigned int i = 0; valid && i < header->count; i++) {
		size_t used = read_buffer(connection, (uint16_t)(header->number + i),
					  message + offset, length - offset);

		valid = used;
		offset += used;
	}
	if (likely(valid && offset == length))
		advance_known(&connection->sender);
	else
		connection_fail_violation(connection, "a malformed advertisement");
}
