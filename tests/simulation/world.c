/* What one seed does: teams of two ranks come, talk and go, and some meet with misfortune. */
#include <string.h>

#include "simulation/flow.h"
#include "simulation/machine.h"
#include "simulation/outages.h"
#include "simulation/run.h"
#include "simulation/wire.h"
#include "support/check.h"

enum { MAX_TEAMS = 5, MAX_TEAMS_AT_ONCE = 3, MAX_FLOWS = 3, RANKS = 2 };

struct team {
	struct rank ranks[RANKS];
	struct flow flows[MAX_FLOWS];
	int flow_count;
	unsigned int misfortune_odds; /* at each of its turns */
	bool is_disturbed;
	bool writes_are_held_up; /* so that they arrive after the memory has a new owner */
};

static struct {
	struct team teams[MAX_TEAMS];
	int team_count, started;
	struct team *playing[MAX_TEAMS_AT_ONCE];
	int playing_count, max_playing;
	unsigned int error_odds;
	unsigned int outage_odds; /* at each event */
	bool is_long;
} world;

static struct side *side_at(struct team *team, int index)
{
	return index % 2 ? &team->flows[index / 2].receiver : &team->flows[index / 2].sender;
}

static void put_at_risk(struct team *team)
{
	team->is_disturbed = true;
	for (int i = 0; i < team->flow_count; i++)
		team->flows[i].may_fail = true;
}

static void put_all_at_risk(void)
{
	for (int i = 0; i < world.playing_count; i++)
		put_at_risk(world.playing[i]);
}

/* docs/architecture.md, "Sharing a lane", says when an abort may hit bystanders. */
static void spread_risk(void)
{
	if (personality.is_direct || !personality.endpoints)
		return;
	for (int i = 0; i < world.playing_count; i++)
		if (world.playing[i]->is_disturbed)
			for (int t = 0; t < world.playing_count; t++)
				put_at_risk(world.playing[t]);
}

/* Before v11 there is no call that gives up a connect, so the first team must get through its. */
static bool misfortune_may_strike(void)
{
	const struct team *first = &world.teams[0];

	for (int i = 0; i < first->flow_count; i++)
		if (first->flows[i].sender.state == SIDE_CONNECTING &&
		    first->flows[i].sender.end.net.version < 11)
			return false;
	return true;
}

static struct team *team_of(const struct side *side)
{
	return &world.teams[((const char *)side - (const char *)world.teams) / sizeof(struct team)];
}

/* Off efa-direct, a lost CLOSE leaves its peer waiting, for as long as the closer's lane lives. */
static void spoil(struct flight *flight)
{
	const struct wire_header *header = (const struct wire_header *)flight->pieces[0].bytes;
	const struct slot *slot = arena_slot_at(flight->pieces[flight->kind == FLIGHT_SEND].bytes);

	if (slot && flight->kind == FLIGHT_WRITE)
		flight->is_held_up = &team_of(slot->owner)->writes_are_held_up;
	if (!one_in(world.error_odds) || !misfortune_may_strike() ||
	    (flight->kind == FLIGHT_SEND && header->type == WIRE_CLOSE && !personality.is_direct))
		return;
	flight->error = FI_ECONNABORTED;
	flight->status = NIC_TIMEOUT;
	flight->fails_after_arrival = one_in(2);
	if (slot && slot->is_open)
		put_at_risk(team_of(slot->owner));
	else
		put_all_at_risk();
	spread_risk();
}

static void start_team(void)
{
	struct team *team = &world.teams[world.started];

	memset(team, 0, sizeof(*team));
	/* Before v11 the thread stands for the communicator, so only one rank can be that old. */
	rank_open(&team->ranks[0], !world.started && one_in(2) ? 6 + (int)roll(5) : 11);
	rank_open(&team->ranks[1], 12);
	team->flow_count = world.is_long ? 1 : 1 + (int)roll(MAX_FLOWS);
	team->misfortune_odds =
		!world.is_long && one_in(personality.fails_over ? 8 : 2) ? 8 << roll(4) : 0;
	for (int i = 0; i < 2 * team->flow_count; i++) {
		struct side *side = side_at(team, i);
		int rank = i % 2 && !one_in(8) ? side_at(team, i - 1)->rank == team->ranks
					       : (int)roll(RANKS);

		side->rank = &team->ranks[rank];
		side->device = one_in(8) ? !rank : rank;
	}
	for (int i = 0; i < team->flow_count; i++) {
		flow_open(&team->flows[i],
			  world.is_long ? MAX_MESSAGES / 2 : (int)roll(one_in(8) ? 100 : 24));
		/* A shallow queue uses the same few requests, whose generations thus wrap. */
		if (world.is_long && one_in(2))
			team->flows[i].receiver.depth = 1;
	}
	world.playing[world.playing_count++] = team;
	world.started++;
}

static void abort_rank(struct team *team, struct rank *rank)
{
	for (int i = 0; i < 2 * team->flow_count; i++)
		if (side_at(team, i)->rank == rank && side_at(team, i)->state != SIDE_CLOSED)
			side_close(side_at(team, i), rank->net.version < 11 || !one_in(4));
	rank_close(rank);
	for (int i = 0; i < 2 * team->flow_count; i++)
		if (side_at(team, i)->rank == rank)
			side_forget(side_at(team, i));
}

/* The requests that used the memory must end, and a new one on that handle is refused. */
static void pull_memory_away(struct side *side)
{
	struct job *job = &side->jobs[roll(side->job_count)];
	struct slice slice = job->slots[0]->slice;
	void *request;
	bool done;

	holding_deregister(side, job->holdings[0]);
	if (slice.size && job->request && job->count == 1)
		CHECK(net_test(&side->end.net, job->request, &done, 0, NULL) || done);
	slice.size = 1;
	CHECK_INT(side->end.sends ? net_isend(&side->end, &slice, &request)
				  : net_irecv(&side->end, 1, &slice, &request),
		  ==, RESULT_INVALID_ARGUMENT);
	side_close(side, true);
}

static void strike(struct team *team, struct side *side)
{
	put_at_risk(team);
	spread_risk();
	if (!team->writes_are_held_up && one_in(2))
		team->writes_are_held_up = true;
	else if (one_in(2))
		abort_rank(team, side->rank);
	else if (side->state == SIDE_OPEN && side->job_count && one_in(2))
		pull_memory_away(side);
	else
		side_close(side, true);
}

static bool has_work(struct team *team, const struct rank *rank)
{
	for (int i = 0; i < 2 * team->flow_count; i++)
		if (side_at(team, i)->rank == rank && side_at(team, i)->state != SIDE_CLOSED)
			return true;
	return false;
}

/* Returns whether the team plays on. */
static bool take_turn(struct team *team)
{
	int sides = 2 * team->flow_count, index = (int)roll(sides);

	for (int i = 1; i < sides && side_at(team, index)->state == SIDE_CLOSED; i++)
		index = (index + 1) % sides;

	struct side *side = side_at(team, index);

	if (side->state != SIDE_CLOSED && one_in(team->misfortune_odds) && misfortune_may_strike())
		strike(team, side);
	else
		side_step(side);
	if (!has_work(team, &team->ranks[0]) && !has_work(team, &team->ranks[1])) {
		if (world.playing_count == 1)
			run_audit();
		rank_close(&team->ranks[0]);
		rank_close(&team->ranks[1]);
		return false;
	}
	if (!has_work(team, side->rank) && one_in(2))
		rank_close(side->rank);
	return true;
}

static void draw_conditions(void)
{
	world.is_long = one_in(40);
	world.team_count = world.is_long ? 1 : 1 + (int)roll(MAX_TEAMS);
	world.max_playing = 1 + (int)roll(MAX_TEAMS_AT_ONCE);
	world.started = 0;
	/* On fabric efa a lost send retires its lane, and the next one needs endpoints. */
	world.error_odds = one_in(6) && (personality.is_direct || !personality.endpoints) ? 100 : 0;
	traffic.sharing_odds = one_in(4) ? 3 : 0;
	traffic.pause_odds = !world.is_long && one_in(3) ? 4 : 0;
	weather = (struct weather){
		.refusal_odds = one_in(2) ? 2 << roll(4) : 0,
		.delay_odds = one_in(2) ? 2 << roll(4) : 0,
		.echo_odds = one_in(2) ? 1 << roll(4) : 0,
		.not_ready_odds = one_in(4) ? 4 : 0,
		.tap = spoil,
	};
	if (!personality.fails_over)
		return;
	world.error_odds = 0;
	world.outage_odds = (world.is_long ? 256 : 4) << roll(5);
	weather.lost_immediate_odds = one_in(4) ? 8 << roll(4) : 0;
}

uint64_t run_seed(uint64_t seed)
{
	static const size_t largest[] = { 300, 1100, 2200, 2200, 4200, MAX_BUFFER };

	run_begin(seed, largest[seed % LENGTH(largest)]);
	draw_conditions();
	while (world.started < world.team_count || world.playing_count) {
		uint64_t events = traffic.events;

		if (world.started < world.team_count && world.playing_count < world.max_playing)
			start_team();

		struct team **team = &world.playing[roll(world.playing_count)];

		spread_risk();
		if (one_in(64))
			world.teams[roll(world.started)].writes_are_held_up = false;
		if (!take_turn(*team))
			*team = world.playing[--world.playing_count];
		run_tick();
		if (personality.fails_over && events != traffic.events && one_in(world.outage_odds))
			outage_begin_any();
	}
	run_end();
	return machine.digest;
}
