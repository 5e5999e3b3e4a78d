/* All that is in flight. It keeps no order, and an acknowledgement travels on its own. */
#include <stdlib.h>

#include "simulation/machine.h"
#include "simulation/objects.h"
#include "simulation/outages.h"
#include "support/check.h"

enum { MAX_FLIGHTS = 1 << 14 };

static struct flight flights[MAX_FLIGHTS];
static unsigned int count;

/* The longest outlasts the grace that weft gives to open requests. */
static uint64_t due_time(void)
{
	if (!one_in(weather.delay_odds))
		return machine.now;
	return machine.now + (one_in(32) ? MILLISECONDS(20 + roll(10)) : MICROSECONDS(roll(100)));
}

void network_launch(const struct flight *flight)
{
	CHECK_INT(count, <, MAX_FLIGHTS);
	flights[count] = *flight;
	flights[count++].due = due_time();
	machine_note(flight->kind ^ flight->length << 8 ^ (uint64_t)flight->to << 40);
}

static void forget(struct flight *flight)
{
	free(flight->copy);
	*flight = flights[--count];
}

static void acknowledge(struct flight *flight)
{
	static const uint64_t flags[] = {
		[FLIGHT_SEND] = FI_MSG | FI_SEND,
		[FLIGHT_TAGGED] = FI_TAGGED | FI_SEND,
		[FLIGHT_WRITE] = FI_RMA | FI_WRITE,
		[FLIGHT_READ] = FI_RMA | FI_READ,
	};
	struct completion completion = {
		.endpoint = flight->from,
		.entry = { .op_context = flight->context,
			   .flags = flags[flight->kind],
			   .err = flight->error,
			   .prov_errno = personality.is_efa ? flight->status : 0 },
		.frees_send_slot = !flight->is_parked,
	};

	mock_queue_add(flight->from->completions, completion);
	if (!flight->error && weather.note_success)
		weather.note_success(flight);
	flight->context = NULL;
}

static void step(struct flight *flight)
{
	if (flight->has_arrived || (flight->error && !flight->fails_after_arrival)) {
		if (flight->context)
			acknowledge(flight);
		forget(flight);
		return;
	}
	delivery_advance(flight);
	if (flight->has_arrived)
		flight->due = due_time();
	else if (flight->is_parked && flight->copy &&
		 flight->context) /* The target keeps it until it is asked for. */
		acknowledge(flight);
}

static void hold_up(struct flight *flight)
{
	if (!flight->copy && !flight->has_arrived && flight->kind == FLIGHT_WRITE)
		delivery_detach(flight);
}

static void give_turn(struct flight *flight)
{
	if (flight->is_held_up && *flight->is_held_up)
		hold_up(flight);
	else if (flight->due <= machine.now && !outages_stop(flight))
		step(flight);
}

void network_run(unsigned int steps)
{
	for (; steps && count && !weather.is_frozen; steps--)
		give_turn(&flights[roll(count)]);
}

void network_run_all(void)
{
	for (unsigned int i = count; i-- && !weather.is_frozen;)
		give_turn(&flights[i]);
}

/* Some of what an endpoint sent is on the wire already, and may yet arrive. */
static bool outlives_sender(struct flight *flight)
{
	if (flight->copy || flight->kind == FLIGHT_ECHO)
		return true;
	if (flight->has_arrived || flight->kind == FLIGHT_READ || flight->kind == FLIGHT_TAGGED ||
	    flight->error || one_in(2))
		return false;
	delivery_detach(flight);
	return flight->copy;
}

void network_time_out(struct flight *flight)
{
	struct flight verdict = *flight;

	verdict.error = FI_ECONNABORTED;
	verdict.status = NIC_TIMEOUT;
	acknowledge(&verdict);
	flight->context = NULL;
	if (!outlives_sender(flight))
		forget(flight);
}

void network_abandon(const struct mock_endpoint *endpoint)
{
	for (unsigned int i = count; i--;) {
		if (flights[i].from != endpoint)
			continue;
		mock_context_return(flights[i].from, flights[i].context);
		flights[i].context = NULL;
		if (!outlives_sender(&flights[i]))
			forget(&flights[i]);
	}
}

void network_forget(void)
{
	while (count)
		forget(&flights[0]);
}
