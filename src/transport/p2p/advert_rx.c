#include "transport/p2p/advert_rx.h"

#include <string.h>

#include "transport/conn/errors.h"
#include "transport/p2p/eager_tx.h"

static uint64_t bit_of(uint64_t number)
{
	return UINT64_C(1) << number % WIRE_RING;
}

static void take(struct connection *connection, uint64_t number)
{
	struct sender *sender = sender_of(connection);

	sender->taken_early |= bit_of(number);
	for (uint64_t bit; sender->taken_early & (bit = bit_of(sender->oldest)); sender->oldest++)
		sender->taken_early &= ~bit;
	if (sender->taken_early)
		fast_path_disable(&connection->fast_path);
}

const struct wire_buffer *advert_rx_take_out_of_turn(struct connection *connection, int32_t tag)
{
	struct sender *sender = sender_of(connection);

	for (uint64_t number = sender->oldest; number != sender->known; number++) {
		const struct wire_buffer *advert = &sender->adverts[number % WIRE_RING].buffer;

		if (advert->tag == tag && !(sender->taken_early & bit_of(number))) {
			take(connection, number);
			return advert;
		}
	}
	return NULL;
}

/* A later advert may have overtaken this one, and given the slot to another region. */
static void learn_keys(struct connection *connection, unsigned int slot, uint64_t number,
		       const char *keys)
{
	struct sender *sender = sender_of(connection);

	if (number <= sender->keys_number[slot])
		return;
	sender->keys_number[slot] = number;
	memcpy(sender->keys[slot].of_rail, keys, connection->peer->rails * sizeof(uint64_t));
}

/* Returns how many bytes the buffer takes up, or 0 if it is malformed. */
static size_t read_buffer(struct connection *connection, uint16_t short_number, const char *bytes,
			  size_t available)
{
	const struct wire_buffer *buffer = (const struct wire_buffer *)bytes;
	struct sender *sender = sender_of(connection);

	if (unlikely(available < sizeof(*buffer)))
		return 0;

	bool has_keys = buffer->key_slot & BUFFER_KEYS_FOLLOW;
	unsigned int slot = buffer->key_slot & ~(BUFFER_KEYS_FOLLOW | BUFFER_TAKES_NO_IMMEDIATE);
	size_t length =
		sizeof(*buffer) + (has_keys ? connection->peer->rails * sizeof(uint64_t) : 0);
	int ahead = (int16_t)(short_number - (uint16_t)sender->oldest);
	uint64_t number = sender->oldest + (uint64_t)ahead;
	struct wire_buffer *advert = &sender->adverts[number % WIRE_RING].buffer;

	if (unlikely(available < length || slot >= WIRE_KEY_SLOTS || ahead >= WIRE_RING))
		return 0;
	if (unlikely(number < sender->known || (sender->known_early & bit_of(number))))
		return length; /* A repetition. */
	if (has_keys)
		learn_keys(connection, slot, number, bytes + sizeof(*buffer));
	*advert = *buffer;
	advert->key_slot = slot;
	sender->known_early |= bit_of(number);
	if (buffer->key_slot & BUFFER_TAKES_NO_IMMEDIATE) {
		sender->without_immediates |= bit_of(number);
		fast_path_disable(&connection->fast_path);
	}
	return length;
}

static void advance_known(struct connection *connection)
{
	struct sender *sender = sender_of(connection);

	for (uint64_t bit; sender->known_early & (bit = bit_of(sender->known));) {
		uint64_t number = sender->known++;

		sender->known_early &= ~bit;
		if (sender->eager.unmatched &&
		    eager_tx_match(connection, number,
				   sender->adverts[number % WIRE_RING].buffer.tag)) {
			sender->without_immediates &= ~bit;
			take(connection, number);
			if (connection->ops->eager_matched)
				connection->ops->eager_matched(connection);
		}
	}
}

static NEVER_INLINE void read_any(struct connection *connection, const char *message, size_t length)
{
	const struct wire_header *header = (const struct wire_header *)message;
	bool valid = connection->is_sender && connection->is_established &&
		     connection->params.uses_adverts;
	size_t offset = sizeof(*header);

	if (valid && (header->count & ADVERT_HAS_WHOLE_NUMBER)) {
		uint64_t number;

		valid = length >= offset + sizeof(number);
		length -= valid ? sizeof(number) : 0;
		memcpy(&number, valid ? message + length : message, sizeof(number));
		if (valid && number < sender_of(connection)->known)
			return;
	}
	for (unsigned int i = 0; valid && i < (header->count & ~ADVERT_HAS_WHOLE_NUMBER); i++) {
		size_t used = read_buffer(connection, (uint16_t)(header->number + i),
					  message + offset, length - offset);

		valid = used;
		offset += used;
	}
	if (likely(valid && offset == length))
		advance_known(connection);
	else
		connection_fail_violation(connection, "a malformed advertisement");
}

/* The usual advert is the next in order, and has no keys. False if this is another. */
static ALWAYS_INLINE bool read_usual(struct sender *sender, const char *message, size_t length,
				     unsigned int count)
{
	const struct wire_header *header = (const struct wire_header *)message;
	const struct wire_buffer *buffer = (const struct wire_buffer *)(header + 1);
	uint64_t number = sender->known, end = number + count;

	if (header->number != (uint16_t)number || sender->known_early || sender->eager.unmatched ||
	    length != sizeof(*header) + count * sizeof(*buffer) || end - sender->oldest > WIRE_RING)
		return false;
	for (; number != end; number++, buffer++) {
		if (unlikely(buffer->key_slot >= WIRE_KEY_SLOTS))
			return false;
		sender->adverts[number % WIRE_RING].buffer = *buffer;
	}
	sender->known = end;
	return true;
}

/* The same, with its whole number behind the buffers, as all have with failover. */
static NEVER_INLINE void read_repeatable(struct connection *connection, const char *message,
					 size_t length)
{
	struct sender *sender = sender_of(connection);
	unsigned int count = ((const struct wire_header *)message)->count ^ ADVERT_HAS_WHOLE_NUMBER;
	size_t end = length - sizeof(sender->known);

	if (!connection->fast_path.longest_send || count > MAX_GROUP ||
	    memcmp(message + end, &sender->known, sizeof(sender->known)) != 0 ||
	    !read_usual(sender, message, end, count))
		read_any(connection, message, length);
}

void advert_rx_receive(struct connection *connection, const char *message, size_t length)
{
	/* An enabled fast path shows that this is an established sender, in the write protocol. */
	if (unlikely(!connection->fast_path.longest_send ||
		     !read_usual(sender_of(connection), message, length,
				 ((const struct wire_header *)message)->count)))
		read_repeatable(connection, message, length);
}
