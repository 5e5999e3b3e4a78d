/* Sends either end a control message with a valid token: arbitrary, or a damaged real one. */
#include <string.h>

#include "base/hash.h"
#include "simulation/fuzz.h"

enum manner { ARBITRARY, RESIZED, WITH_ANY_TOKEN, AS_IT_WAS, RENUMBERED, MANNERS = 8 };

/* About the latest advertised buffer, and the receiver's first target. */
static void sample_for_failover(struct control_message *message)
{
	const struct wire_greeting *welcome = &pair.latest[WIRE_WELCOME].greeting;
	size_t size = welcome->address_size;
	uint64_t number =
		WIRE_FIRST_NUMBER + (uint16_t)(message->header.number - WIRE_FIRST_NUMBER);

	if (message->header.type == WIRE_WRITTEN) {
		message->length = sizeof(message->written);
		message->written.number = number;
		return;
	}
	if (message->header.type == WIRE_DONE) {
		message->length = sizeof(message->done);
		message->done.posted = number + 1;
		return;
	}
	message->length = wire_query_length(++message->header.count);
	message->query.stripes[0] = (struct wire_stripe){
		.number = number,
		.endpoint_name = hash_bytes(&welcome->addresses[size], size),
		.reply = REPLY_LOST,
	};
	for (size_t rail = 0; rail < welcome->header.count && message->header.type == WIRE_REPLY;
	     rail++, message->length += size)
		memcpy(&message->bytes[message->length], &welcome->addresses[(2 * rail + 1) * size],
		       size);
}

/* The latest of that type; or for one that has not been sent, a likely one. */
static struct control_message sample(uint8_t type)
{
	const struct control_message *advert = &pair.latest[WIRE_ADVERT];
	struct control_message message = { .header = { 0, type, 0, advert->header.number } };

	if (pair.latest[type].length)
		return pair.latest[type];
	message.length = type == WIRE_READY ? sizeof(struct wire_header) : sizeof(message.close);
	if (type == WIRE_FILLED)
		message.filled.cookie = advert->advert.buffer.cookie;
	if (type >= WIRE_WRITTEN)
		sample_for_failover(&message);
	return message;
}

/* Any type; but often the one that names memory for that side. */
static uint8_t type_for(int side, uint8_t nibble)
{
	if (nibble <= (personality.fails_over ? WIRE_REPLY : WIRE_KEEPALIVE))
		return nibble;
	return side == SENDER ? WIRE_ADVERT : WIRE_EAGER;
}

void fuzz_attack(struct input *input)
{
	uint64_t choices = input_take(input, 1), manner = choices / 2 % MANNERS;
	int side = choices % 2 ? RECEIVER : SENDER;
	struct control_message message = sample(type_for(side, choices >> 4));

	if (manner <= RESIZED)
		message.length =
			input_take(input, manner == RESIZED ? 2 : 1) % sizeof(message.bytes);
	for (size_t i = sizeof(uint64_t); i < message.length && manner == ARBITRARY; i++)
		message.bytes[i] = input_take(input, 1);
	if (manner >= RENUMBERED) /* so that it is not dropped as a repetition */
		message.header.number += message.header.count;
	input_damage(input, message.bytes, sizeof(message.bytes));
	if (manner == WITH_ANY_TOKEN)
		network_forge_message(pair.endpoints[side], message.bytes, message.length);
	else
		pair_forge(side, &message);
}
