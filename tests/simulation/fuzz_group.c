/*
 * An input is a seed, and then turns: how far a group gets, and which message, immediate or record
 * of a peer's is forged there.
 */
#include "simulation/fuzz.h"
#include "simulation/groups/scene.h"
#include "simulation/machine.h"
#include "support/log.h"

enum { MAX_TURNS = 16, LAST_STEPS = 64, OPERATIONS = 64, WINDOWS = 3, LARGEST = 300 };
enum attack { MESSAGE, RESIZED_MESSAGE, IMMEDIATE, NEXT_IMMEDIATE, NEXT_RECORD, ATTACKS };

/* Bits to flip in the next of each that a member sends. */
static struct {
	uint64_t immediate;
	unsigned char record[sizeof(struct wire_record)];
} damage;

static void do_damage(struct flight *flight)
{
	unsigned char *record = (unsigned char *)flight_record(flight);

	for (size_t i = 0; record && i < sizeof(damage.record); i++) {
		record[i] ^= damage.record[i];
		damage.record[i] = 0;
	}
	if (flight->has_immediate) {
		flight->immediate ^= damage.immediate;
		damage.immediate = 0;
	}
}

static void forge_message(struct input *input, bool resizes)
{
	uint64_t ends = input_take(input, 1);
	int rank = (int)(ends % 16 % group.size), link = (int)(ends / 16 % (group.size + 1));
	struct group_message message = scene_sample(1 + input_take(input, 1) % WIRE_WITHDRAWN);

	if (resizes)
		message.length = input_take(input, 2) % sizeof(message.bytes);
	input_damage(input, message.bytes, sizeof(message.bytes));
	scene_forge(rank, link == group.size ? LOOPBACK : link, &message);
}

/* Any action, at a place near that of the latest write, or at any. */
static void forge_immediate(struct input *input)
{
	const struct flight *latest = &scene.latest_write;
	uint64_t place = (latest->immediate >> ACTION_BITS) + input_take(input, 1) % 4;
	uint64_t bits = place << ACTION_BITS | input_take(input, 2) % (1 << ACTION_BITS);

	input_damage(input, (unsigned char *)&bits, sizeof(bits));
	network_forge_immediate(latest->to, bits, input_take(input, 1));
}

static void attack(struct input *input)
{
	enum attack kind = input_take(input, 1) % ATTACKS;

	if (kind == IMMEDIATE)
		forge_immediate(input);
	else if (kind == NEXT_IMMEDIATE)
		input_damage(input, (unsigned char *)&damage.immediate, sizeof(damage.immediate));
	else if (kind == NEXT_RECORD)
		input_damage(input, damage.record, sizeof(damage.record));
	else
		forge_message(input, kind == RESIZED_MESSAGE);
}

static void step(uint64_t count)
{
	while (count-- && !group_has_ended()) {
		for (int rank = 0; rank < group.size; rank++)
			conduct_step(&group.members[rank]);
		group_tick();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	uint64_t seed = input_take(&input, 1);

	scene_begin(seed, seed % 8 == 7 ? 3 : 2);
	damage = (__typeof__(damage)){ 0 };
	scene.tap = do_damage;
	group.largest = LARGEST;
	group.may_fail = group.is_lied_to = true;
	machine.maps_gpu_odds = 2;
	conduct_begin(OPERATIONS, WINDOWS);
	/* Most inputs leave connect alone, since after a failure little more can be reached. */
	if (seed % 4)
		scene_connect();
	for (int turn = 0; turn < MAX_TURNS && input.left; turn++) {
		step(input_take(&input, 1) % 32);
		attack(&input);
		log_take_warnings("");
	}
	step(LAST_STEPS);
	group_end();
	return 0;
}
