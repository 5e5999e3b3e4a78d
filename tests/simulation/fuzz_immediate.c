/* Gives either end an immediate and a length: arbitrary, or with the latest advertised cookie. */
#include "simulation/fuzz.h"

enum { TO_SENDER = 1, ARBITRARY_COOKIE = 2, LONG = 4, COOKIE_BITS = 24 };

void fuzz_attack(struct input *input)
{
	uint64_t manner = input_take(input, 1);
	uint64_t cookie = manner & ARBITRARY_COOKIE ? input_take(input, 3)
						    : pair.latest[WIRE_ADVERT].advert.buffer.cookie;
	uint64_t stripe = input_take(input, 1);
	uint64_t length = input_take(input, manner & LONG ? 8 : 1);

	network_forge_immediate(pair.endpoints[manner & TO_SENDER ? SENDER : RECEIVER],
				cookie | stripe << COOKIE_BITS | length << 32, length);
}
