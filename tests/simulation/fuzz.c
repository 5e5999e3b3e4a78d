/* An input is a seed, and then turns: how far the pair gets, and what is done to it there. */
#include "simulation/fuzz.h"

#include <stdlib.h>

#include "simulation/run.h"
#include "support/log.h"

enum { MAX_TURNS = 24, MESSAGES = 24, LAST_STEPS = 24, FIRST_FAILOVER_HOST = 100 };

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

static void step(uint64_t count)
{
	while (count--)
		pair_step();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	uint64_t seed = input_take(&input, 1);

	pair_begin(seed, seed % 8 == 7 ? 8 : NEWEST_VERSION, MESSAGES);
	/* A write goes where its advertisement says, so after a lie only weft's own side is judged.
	 */
	pair.flow.is_lied_to = weather.loses_payloads = true;
	for (int turn = 0; turn < MAX_TURNS && input.left; turn++) {
		step(input_take(&input, 1) % 16);
		fuzz_attack(&input);
		log_take_warnings("");
	}
	step(LAST_STEPS);
	pair_end();
	return 0;
}
