#include "simulation/fuzz.h"

#include <stdlib.h>

#include "simulation/run.h"

enum { FIRST_FAILOVER_HOST = 100 };

_Noreturn void __wrap__exit(int status);

/* So that libFuzzer keeps the input after a failed check. */
void __wrap__exit(int status)
{
	abort();
}

uint64_t input_take(struct input *input, size_t bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes && input->left; i++, input->left--)
		value |= (uint64_t)*input->bytes++ << 8 * i;
	return value;
}

void input_damage(struct input *input, unsigned char *bytes, size_t size)
{
	for (uint64_t count = input_take(input, 1) % 8; count; count--) {
		uint64_t place = input_take(input, 1);

		/* Most of what is parsed lies near the start. */
		place = place < 128 ? place % 32 : place < 255 ? place - 128 : input_take(input, 2);
		bytes[place % size] ^= input_take(input, 1);
	}
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *host = getenv("SIMULATION_HOST");
	uint64_t number = host ? strtoull(host, NULL, 10) : 0;

	(number >= FIRST_FAILOVER_HOST ? personality_draw_failover : personality_draw)(number);
	/* More rails only make each input slower. */
	for (int i = 0; i < DEVICES; i++)
		personality.rails[i] = 1 + personality.rails[i] % 3;
	run_discover();
	return 0;
}
