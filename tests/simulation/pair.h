/* A run with one flow, whose control messages are overheard so that others can be forged. */
#ifndef SIMULATION_PAIR_H
#define SIMULATION_PAIR_H

#include "simulation/flow.h"
#include "simulation/provider.h"
#include "simulation/wire.h"

enum { SENDER, RECEIVER, SIDES };

struct control_message {
	size_t length;
	union {
		struct wire_header header;
		struct wire_greeting greeting;
		struct wire_filled filled;
		struct wire_close close;
		struct wire_written written;
		struct wire_done done;
		struct wire_query query;
		struct WIRE {
			struct wire_header header;
			struct wire_buffer buffer;
		} advert;
		unsigned char bytes[WIRE_MAX_MESSAGE + 1];
	};
};

struct pair {
	struct rank ranks[SIDES];
	struct flow flow;
	uint64_t listener_token, tokens[SIDES];
	uint32_t endpoints[SIDES];                     /* the first control endpoint of each */
	struct control_message latest[WIRE_REPLY + 1]; /* by type */
};

extern struct pair pair;

/* Begins the run, with the receiver listening. The flow may fail. */
void pair_begin(uint64_t seed, int receiver_version, int message_count);

/* One turn for each side. */
void pair_step(void);

/* Until both sides have left that state, and those before it. */
void pair_step_past(enum side_state state);

/* Delivers it to that side, under the token that it expects for the type. */
bool pair_forge(int side, struct control_message *message);

/* Aborts whatever is open, and ends the run. */
void pair_end(void);

#endif
