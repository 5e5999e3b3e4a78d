/* What one seed does to a group: its members come, work and go, and one may have a misfortune. */
#include "simulation/groups/scene.h"
#include "simulation/machine.h"
#include "simulation/outages.h"
#include "simulation/run.h"
#include "support/check.h"
#include "support/random.h"

enum misfortune { NONE, ABORT, DEATH, SUDDEN_CLOSE, LATE_PUT, FAILED_POST, MISFORTUNES };

static struct {
	enum misfortune misfortune;
	unsigned int misfortune_odds, outage_odds; /* at each event */
	struct member *victim;
	bool spoils_a_post;
} world;

/* Off efa-direct, a lost CLOSE leaves its peer waiting, for as long as the closer's lane lives. */
static void spoil(struct flight *flight)
{
	if (!world.spoils_a_post || (flight_type(flight) == WIRE_CLOSE && !personality.is_direct))
		return;
	world.spoils_a_post = false;
	flight->error = FI_ECONNABORTED;
	flight->status = NIC_TIMEOUT;
	flight->fails_after_arrival = one_in(2);
}

/* Into a window whose target has begun to deregister it. Returns false if there is none. */
static bool put_late(struct member *origin)
{
	for (int i = 0; i < origin->registered && group.operation_count < MAX_OPEN; i++) {
		struct part *own = &group.windows[i].parts[origin->rank];
		const struct part *target = &group.windows[i].parts[roll(group.size)];

		if (own->state != PART_OPEN || !own->size || !target->size ||
		    target->state < PART_DEREGISTERING)
			continue;
		group.may_fail = true;
		operation_start_blindly(own, target, true);
		return true;
	}
	return false;
}

/* Returns false if this is no time for it. */
static bool strike(struct member *victim)
{
	if (victim->state >= MEMBER_CLOSING)
		return false;
	if (world.misfortune == LATE_PUT)
		return victim->state == MEMBER_OPEN && put_late(victim);
	if (world.misfortune == SUDDEN_CLOSE && member_is_blocked(victim))
		return false;
	group.may_fail = true;
	if (world.misfortune == SUDDEN_CLOSE) {
		member_close(victim);
	} else if (world.misfortune == FAILED_POST) {
		world.spoils_a_post = true;
	} else {
		if (world.misfortune == DEATH)
			provider_kill(victim->device);
		victim->abort_flag = 1;
		group.is_doomed = true;
	}
	return true;
}

static void take_turn(struct member *member)
{
	if (member->abort_flag && member->state < MEMBER_CLOSING && !member_is_blocked(member))
		member_close(member);
	else
		conduct_step(member);
}

static void draw_weather(bool is_long)
{
	weather.refusal_odds = one_in(2) ? 2 << roll(4) : 0;
	weather.delay_odds = one_in(2) ? 2 << roll(4) : 0;
	weather.echo_odds = one_in(2) ? 1 << roll(4) : 0;
	weather.not_ready_odds = one_in(4) ? 4 : 0;
	weather.tap = spoil;
	traffic.pause_odds = !is_long && one_in(3) ? 16 : 0;
	world.outage_odds = personality.fails_over ? (is_long ? 256 : 8) << roll(6) : 0;
	if (personality.fails_over && one_in(4))
		weather.lost_immediate_odds = (is_long ? 128 : 8) << roll(4);
}

uint64_t run_group_seed(uint64_t seed)
{
	static const size_t largest[] = { 300, 1100, 2200, MAX_TRANSFER };
	uint64_t state = random_hash(seed);
	int size = 2 + (int)random_below(&state, MAX_MEMBERS - 1);
	int victim = (int)random_below(&state, size);
	bool is_long = !random_below(&state, 40);

	world.misfortune = is_long ? NONE : (enum misfortune)random_below(&state, 2 * MISFORTUNES);
	if (world.misfortune >= MISFORTUNES)
		world.misfortune = NONE;
	/* A death takes a whole device with it. */
	group_begin(seed, size,
		    world.misfortune == DEATH ? 1u << victim : random_below(&state, 1u << size));
	group.largest = largest[seed % LENGTH(largest)];
	machine.maps_gpu_odds = roll(3);
	world.victim = &group.members[victim];
	world.misfortune_odds = world.misfortune == LATE_PUT ? 1 : 4 << roll(8);
	world.spoils_a_post = false;
	conduct_begin(is_long ? 1200 : 16 << roll(4), 1 + (int)roll(one_in(2) ? 3 : MAX_WINDOWS));
	draw_weather(is_long);
	while (!group_has_ended()) {
		uint64_t events = traffic.events;

		take_turn(&group.members[roll(size)]);
		group_tick();
		if (events == traffic.events)
			continue;
		if (world.misfortune && one_in(world.misfortune_odds) && strike(world.victim))
			world.misfortune = NONE;
		if (one_in(world.outage_odds))
			outage_begin_any();
	}
	group_end();
	return machine.digest;
}
