/* An input is a seed, and then turns: how far the pair gets, and what is done to it there. */
#include "simulation/fuzz.h"
#include "support/log.h"

enum { MAX_TURNS = 24, MESSAGES = 24, LAST_STEPS = 24 };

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
