#include "simulation/pair.h"

#include <string.h>

#include "simulation/audit.h"
#include "simulation/run.h"
#include "support/check.h"

enum { LARGEST_MESSAGE = 1100 };

struct pair pair;

static void overhear(struct flight *flight)
{
	const struct piece *piece = flight->pieces;
	const struct wire_greeting *message = (const struct wire_greeting *)piece->bytes;

	if (flight->kind != FLIGHT_SEND)
		return;
	CHECK(message->header.type >= WIRE_HELLO && message->header.type <= WIRE_REPLY);
	pair.latest[message->header.type].length = flight->length;
	memcpy(pair.latest[message->header.type].bytes, message, piece->length);
	if (message->header.type == WIRE_HELLO) {
		pair.tokens[SENDER] = message->token;
		pair.endpoints[SENDER] = provider_origin(flight);
	} else if (message->header.type == WIRE_WELCOME) {
		pair.tokens[RECEIVER] = message->token;
	}
}

void pair_begin(uint64_t seed, int receiver_version, int message_count)
{
	const struct wire_handle *handle = (const struct wire_handle *)pair.flow.handle;

	run_begin(seed, LARGEST_MESSAGE);
	memset(&pair, 0, sizeof(pair));
	weather.tap = overhear;
	rank_open(&pair.ranks[SENDER], NEWEST_VERSION);
	rank_open(&pair.ranks[RECEIVER], receiver_version);
	pair.flow.sender.rank = &pair.ranks[SENDER];
	pair.flow.receiver.rank = &pair.ranks[RECEIVER];
	pair.flow.receiver.device = 1;
	pair.flow.may_fail = true;
	flow_open(&pair.flow, message_count);
	pair.listener_token = handle->listener;
	pair.endpoints[RECEIVER] = audit_first_endpoint(pair.flow.handle);
}

void pair_step(void)
{
	side_step(&pair.flow.sender);
	run_tick();
	side_step(&pair.flow.receiver);
	run_tick();
}

void pair_step_past(enum side_state state)
{
	struct side *sender = &pair.flow.sender, *receiver = &pair.flow.receiver;

	while (sender->state <= state || receiver->state <= state) {
		if (sender->state <= state)
			side_step(sender);
		if (receiver->state <= state)
			side_step(receiver);
		run_tick();
	}
}

bool pair_forge(int side, struct control_message *message)
{
	message->header.token =
		message->header.type == WIRE_HELLO ? pair.listener_token : pair.tokens[side];
	return network_forge_message(pair.endpoints[side], message->bytes, message->length);
}

void pair_end(void)
{
	struct side *sides[] = { &pair.flow.sender, &pair.flow.receiver };

	memset(weather.errors, 0, sizeof(weather.errors));
	weather.is_frozen = false;
	for (int i = 0; i < SIDES; i++) {
		if (sides[i]->state != SIDE_CLOSED)
			side_close(sides[i], true);
		rank_close(&pair.ranks[i]);
	}
	run_end();
}
