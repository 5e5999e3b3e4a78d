#include "pace.h"

#include "base/clock.h"
#include "base/macros.h"

enum {
	WAKE_UP_NS = 1000000, /* for every host to leave the barrier */
	SHORTEST_NAP_NS = 40000,
	LONGEST_NAP_NS = 400000,
	ELAPSED_PER_NAP = 500,
};

static void sleep_until(uint64_t ns)
{
	const struct timespec end = clock_timespec(ns);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL))
		;
}

void pace_start(const struct host *host, const struct step *step)
{
	host_meet(host);
	if (host->index == RECEIVER)
		host->board->start_ns = clock_ns() + MAX((int64_t)host->plan->pause_us * 1000,
							 WAKE_UP_NS - step->lag_ns);
	host_meet(host);
	sleep_until(host->board->start_ns + (host->index == RECEIVER ? step->lag_ns : 0));
}

/*
 * A poller that sleeps leaves the cores to the other hosts, and is woken ahead of busy processes.
 * The nap is a small share of the time that is being measured.
 */
void pace_nap(uint64_t began_ns)
{
	uint64_t now = clock_ns(), share = (now - began_ns) / ELAPSED_PER_NAP;

	sleep_until(now + MAX(SHORTEST_NAP_NS, MIN(share, LONGEST_NAP_NS)));
}
