#include "put_round.h"

#include <unistd.h>

#include "base/clock.h"
#include "cli/perf/proxy.h"
#include "pace.h"

/* A host begins the way back once it has posted all of the way out, and seen its signals. */
enum leg { LEG_OUT, LEG_BACK, LEGS };

struct trip {
	struct host *host;
	const struct step *step;
	struct group *group;
	enum leg leg;
	uint64_t awaited[1 + MAX_SENDERS]; /* each partner's signals, by the end of this leg */
	struct result result;
};

static enum leg legs_of(const struct step *step)
{
	return step->pattern == PATTERN_ONE_WAY ? LEG_BACK : LEGS;
}

static bool sends(const struct step *step, enum leg leg, int from, int to)
{
	if (from == to || leg >= legs_of(step))
		return false;
	return step->pattern == PATTERN_ALL_TO_ALL || (leg == LEG_OUT ? to : from) == RECEIVER;
}

uint64_t put_round_slots(const struct plan *plan, const struct step *step)
{
	return legs_of(step) * (1 + plan->senders) * step->depth;
}

/* In either window, of the puts between this host and that partner. */
static uint64_t first_slot(const struct trip *trip, enum leg leg, int partner)
{
	return (leg * trip->group->ranks + partner) * trip->step->depth;
}

/* A payload's seed names its round, its sender and the slot that it leaves from. */
static int visit_series(const struct trip *trip, enum leg leg, int from, int to,
			int (*visit)(struct buffer *buffer, uint64_t message, uint64_t seed))
{
	struct group *group = trip->group;
	bool is_own = from == group->rank;
	uint64_t slot = first_slot(trip, leg, is_own ? to : from);
	uint64_t seed = (trip->host->rounds * group->ranks + from) * MAX_MESSAGES +
			first_slot(trip, leg, to);

	for (uint64_t n = 0; sends(trip->step, leg, from, to) && n < trip->step->depth; n++) {
		if (visit(is_own ? &group->outgoing : &group->incoming, slot + n, seed + n))
			return -1;
	}
	return 0;
}

static int visit_payloads(const struct trip *trip, bool outgoing,
			  int (*visit)(struct buffer *buffer, uint64_t message, uint64_t seed))
{
	int own = trip->group->rank;

	for (enum leg leg = LEG_OUT; leg < LEGS; leg++) {
		for (int rank = 0; rank < trip->group->ranks; rank++) {
			if (visit_series(trip, leg, outgoing ? own : rank, outgoing ? rank : own,
					 visit))
				return -1;
		}
	}
	return 0;
}

static void begin_leg(struct trip *trip)
{
	const struct step *step = trip->step;
	struct group *group = trip->group;

	for (int rank = 0; rank < group->ranks; rank++) {
		const struct series series = {
			.count = sends(step, trip->leg, group->rank, rank) ? step->depth : 0,
			.size = step->size,
			.first_source = first_slot(trip, trip->leg, rank),
			.first_target = first_slot(trip, trip->leg, group->rank),
			.signal = step->signal,
		};

		proxy_begin(group, rank, &series);
		trip->awaited[rank] += sends(step, trip->leg, rank, group->rank);
	}
}

/* Goes on to the next leg, if this one is over. */
static int watch_leg(struct trip *trip)
{
	struct group *group = trip->group;

	for (int rank = 0; rank < group->ranks; rank++) {
		if (proxy_read_signals(group, rank, trip->step->signal))
			return -1;
		if (!proxy_has_posted_all(group, rank) ||
		    group->partners[rank].signals_seen[trip->step->signal] < trip->awaited[rank])
			return 0;
	}
	trip->result.last_arrival_ns = clock_ns();
	trip->leg++;
	begin_leg(trip);
	return 0;
}

static int make_pass(struct trip *trip)
{
	for (int rank = 0; rank < trip->group->ranks; rank++) {
		if (proxy_post(trip->group, rank, UINT64_MAX))
			return -1;
	}
	if (proxy_poll(trip->group))
		return -1;
	return trip->leg < legs_of(trip->step) ? watch_leg(trip) : 0;
}

static bool is_finished(const struct trip *trip)
{
	for (int rank = 0; rank < trip->group->ranks; rank++) {
		if (!proxy_is_done(trip->group, rank))
			return false;
	}
	return trip->leg == legs_of(trip->step);
}

static uint64_t progress_of(const struct trip *trip)
{
	uint64_t sum = trip->leg;

	for (int rank = 0; rank < trip->group->ranks; rank++)
		sum += trip->group->partners[rank].posted + trip->group->partners[rank].done;
	return sum;
}

/* NCCL's proxy never stops, so a host that has finished goes on polling for the others. */
static int travel(struct trip *trip)
{
	struct board *board = trip->host->board;
	uint64_t all = trip->host->rounds * trip->group->ranks, idle_passes = 0;

	trip->result.first_post_ns = clock_ns();
	begin_leg(trip);
	while (board->finished < all) {
		uint64_t before = progress_of(trip);

		if (make_pass(trip))
			return -1;
		if (!trip->result.last_completion_ns && is_finished(trip)) {
			trip->result.last_completion_ns = clock_ns();
			board->finished++;
		}
		idle_passes = progress_of(trip) == before ? idle_passes + 1 : 0;
		if (idle_passes >= PASSES_BEFORE_NAP)
			pace_nap(trip->result.first_post_ns);
	}
	return 0;
}

int put_round_time(struct host *host, const struct step *step)
{
	struct group *group = &host->link.group;
	struct trip trip = { .host = host, .step = step, .group = group };

	alarm(STUCK_SECONDS);
	host->rounds++;
	buffer_divide(&group->outgoing, step->size);
	buffer_divide(&group->incoming, step->size);
	for (int rank = 0; rank < group->ranks; rank++)
		trip.awaited[rank] = group->partners[rank].signals_seen[step->signal];
	if (visit_payloads(&trip, true, buffer_fill) || visit_payloads(&trip, false, buffer_poison))
		return -1;
	trip.result.rnr_requests = -host->read_counter(ALL_NICS, "rnr_requests");
	pace_start(host, step);
	if (travel(&trip))
		return -1;
	trip.result.rnr_requests += host->read_counter(ALL_NICS, "rnr_requests");
	host->board->results[host->index] = trip.result;
	host_meet(host);
	return visit_payloads(&trip, false, buffer_verify);
}
