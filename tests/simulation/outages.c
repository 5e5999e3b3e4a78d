#include "simulation/outages.h"

#include "simulation/flow.h"
#include "simulation/machine.h"
#include "simulation/objects.h"

static struct outage outages[MAX_OUTAGES];
static int count;

static void forget_ended(void)
{
	for (int i = count; i--;)
		if (outages[i].end <= machine.now)
			outages[i] = outages[--count];
}

bool outage_begin(struct outage outage)
{
	forget_ended();
	if (count == MAX_OUTAGES)
		return false;
	outages[count++] = outage;
	return true;
}

void outage_end_newest(void)
{
	count--;
}

void outages_end(void)
{
	count = 0;
}

static bool begins_at(const struct outage *outage, int nic, int other_nic)
{
	return outage->nic == nic &&
	       (outage->other_nic == ANY_NIC || outage->other_nic == other_nic);
}

static const struct outage *between(int nic, int other_nic)
{
	for (const struct outage *outage = outages; outage < outages + count; outage++)
		if (outage->end > machine.now &&
		    (begins_at(outage, nic, other_nic) || begins_at(outage, other_nic, nic)))
			return outage;
	return NULL;
}

unsigned int outages_spare(int device, int other_device)
{
	unsigned int spared = 0;

	for (int path = 0; path < personality_paths(device, other_device); path++)
		if (!between(personality_nic(device, path), personality_nic(other_device, path)))
			spared |= 1u << path;
	return spared;
}

/* Between any two devices. */
static bool a_path_is_left(void)
{
	for (int pair = 0; pair < 3; pair++)
		if (!outages_spare(pair / 2, pair > 0))
			return false;
	return true;
}

void outage_begin_any(void)
{
	int path = (int)roll(personality_paths(0, 1)), device = (int)roll(DEVICES);
	uint64_t longest = one_in(4) ? MICROSECONDS(200) : MILLISECONDS(100) << roll(11);
	struct outage outage = {
		.kind = roll(OUTAGE_KINDS),
		.nic = personality_nic(device, path),
		.other_nic = one_in(2) ? ANY_NIC : personality_nic(!device, path),
		.end = machine.now + longest / 100 * (1 + roll(100)),
	};

	if (!outage_begin(outage))
		return;
	if (a_path_is_left())
		tally.outages++;
	else
		outage_end_newest();
}

static uint64_t patience(const struct outage *outage, const struct flight *flight)
{
	if (outage->kind == OUTAGE_ERRORS)
		return one_in(2) ? MICROSECONDS(roll(50)) : MILLISECONDS(roll(1000));
	if (outage->kind == OUTAGE_HANG && outage->nic == flight->from->object.nic)
		return outage->end - machine.now;
	return MILLISECONDS(3000 + roll(9000));
}

bool outages_stop(struct flight *flight)
{
	if (!count || flight->kind == FLIGHT_ECHO)
		return false;

	const struct outage *outage = between(flight->from->object.nic, mock_nic_of(flight->to));

	if (!outage) {
		tally.late += flight->stopped_until && !flight->has_arrived;
		flight->stopped_until = 0;
		return false;
	}
	if (!flight->stopped_until) {
		flight->stopped_until = machine.now + patience(outage, flight);
		tally.stopped++;
		flight->was_stopped = true;
		/* A group also learns of its own NICs from what else it sends through them. */
		if (flight->kind == FLIGHT_READ ||
		    (weather.watch && mock_nic_of(flight->to) == flight->from->object.nic))
			arena_excuse(flight->from->object.nic);
	}
	if (flight->context && machine.now >= flight->stopped_until)
		network_time_out(flight);
	return true;
}
