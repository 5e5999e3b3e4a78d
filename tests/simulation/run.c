#include "simulation/run.h"

#include "simulation/audit.h"
#include "simulation/flow.h"
#include "simulation/machine.h"
#include "simulation/outages.h"
#include "support/check.h"
#include "support/log.h"

/* In ticks without an event. The clock speeds up, so that delays and time-outs pass quickly. */
enum { QUIET = 100, VERY_QUIET = 600, HUNG = VERY_QUIET + 6000 };

static struct {
	long blocks;
	uint64_t events;
	unsigned int idle, pace, progress_thread_odds;
} run;

void run_discover(void)
{
	struct rank rank;

	personality_publish();
	rank_open(&rank, NEWEST_VERSION);
	CHECK(rank.is_open);
	rank_close(&rank);
	provider_reset();
	log_take_warnings("built with the headers");
}

void run_begin(uint64_t seed, size_t largest_message)
{
	machine_reset(seed);
	arena_begin(largest_message);
	traffic = (struct traffic){ .largest = largest_message, .print = flows_print };
	weather = (struct weather){ 0 };
	outages_end();
	log_take_warnings("");
	run.blocks = machine.blocks - audit_lasting_blocks();
	run.events = run.idle = 0;
	run.pace = 4 << roll(5);
	run.progress_thread_odds = one_in(2) ? 32 : 1024;
}

void run_tick(void)
{
	/* Outages make for many long waits. */
	unsigned int very_quiet = personality.fails_over ? QUIET + 20 : VERY_QUIET;

	run.idle = run.events == traffic.events ? run.idle + 1 : 0;
	run.events = traffic.events;
	if (run.idle == HUNG) {
		traffic.print();
		FAIL("a request or a handshake has not ended in a simulated minute");
	}
	machine.now += MICROSECONDS(run.idle < QUIET ? 1 : run.idle < very_quiet ? 500 : 10000);
	/* A slow clock's tick is long enough for all that can move to do so. */
	if (personality.fails_over && run.idle >= QUIET)
		network_run_all();
	else
		network_run(roll(run.pace));
	machine_run_fences(machine.now);
	if (one_in(run.idle < QUIET ? run.progress_thread_odds : 2))
		machine_run_progress_thread();
}

void run_audit(void)
{
	machine_run_fences(UINT64_MAX); /* weft has written off the receives of their targets. */

	struct audit audit = audit_lanes();

	CHECK_INT(audit.contexts, ==, provider_contexts());
	CHECK_INT(audit.requests, ==, 0);
	CHECK_INT(audit.credit_lent, ==, 0);
}

void run_end(void)
{
	provider_reset();
	arena_end();
	tally.fences += machine.fences;
	CHECK(!machine.has_progress_thread);
	CHECK_INT(machine.blocks - audit_lasting_blocks(), ==, run.blocks);
}
