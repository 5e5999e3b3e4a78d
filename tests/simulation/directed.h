/* What the directed cases share. */
#ifndef SIMULATION_DIRECTED_H
#define SIMULATION_DIRECTED_H

#include "simulation/audit.h"
#include "simulation/machine.h"
#include "simulation/pair.h"
#include "simulation/run.h"
#include "support/case.h"
#include "support/log.h"

static inline void host_is(enum family family)
{
	personality_set(family);
	run_discover();
}

static inline void host_fails_over(enum family family)
{
	personality_set(family);
	personality.fails_over = true;
	run_discover();
}

static inline struct side *side_named(int side)
{
	return side == SENDER ? &pair.flow.sender : &pair.flow.receiver;
}

/* A connected pair, with one message of 512 bytes, in host memory, that neither side has posted. */
static inline void connect_pair(void)
{
	pair_begin(1, NEWEST_VERSION, 1);
	pair.flow.messages[0] = (struct message){ .size = 512, .capacity = 512, .group = 1 };
	pair.flow.sender.memory = pair.flow.receiver.memory = MEMORY_HOST;
	pair_step_past(SIDE_CONNECTING);
	CHECK(pair.flow.sender.state == SIDE_OPEN && pair.flow.receiver.state == SIDE_OPEN);
}

/* Drives that side alone, which must fail with that result and a warning that has that text. */
static inline void expect_failure(struct side *side, int result, const char *text)
{
	while (side->state < SIDE_FAILED) {
		side_step(side);
		run_tick();
	}
	CHECK_INT(side->error, ==, result);
	if (!log_take_warnings(text))
		FAIL("no warning says \"%s\"", text);
}

/* Drives both sides to their end. Every message must arrive. */
static inline void expect_success(void)
{
	pair.flow.may_fail = false;
	pair_step_past(SIDE_FAILED);
	CHECK_INT(pair.flow.receiver.finished, ==, pair.flow.message_count);
	run_audit();
}

static inline void pass_time(int ticks)
{
	while (ticks--)
		run_tick();
}

#endif
