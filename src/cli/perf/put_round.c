#include "cli/perf/put_round.h"

#include <inttypes.h>
#include <sched.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/complain.h"
#include "cli/perf/proxy.h"

/* Rare enough to cost nothing, yet it lets the two ends share a core. */
enum { IDLE_PASSES_PER_YIELD = 1024 };

/* The messages of one direction. In a stream, the server's are receipts: bare signals. */
struct direction {
	uint64_t count, size, first_seed;
	uint64_t ready; /* Outgoing: these may be posted. Incoming: these have arrived. */
};

struct exchange {
	struct link *link;
	const struct round *round;
	int peer;
	struct direction out, in;
	uint64_t earlier_signals, earlier_requests;
};

static struct direction direction_of(const struct link *link, const struct round *round,
				     bool from_client)
{
	/* No two rounds or directions share a seed. */
	uint64_t seed = (2 * link->rounds + from_client) * MAX_MESSAGES;

	if (from_client || round->traffic == TRAFFIC_PING_PONG)
		return (struct direction){ round->count, round->size, seed, 0 };
	return (struct direction){ round->check_each ? round->count : 1, 0, seed, 0 };
}

/* Visits the first message of each slot. In a timed round, the later ones repeat its payload. */
static int visit_slots(const struct exchange *exchange, struct buffer *buffer,
		       const struct direction *direction,
		       int (*visit)(struct buffer *buffer, uint64_t message, uint64_t seed))
{
	for (uint64_t n = 0; n < MIN(direction->count, buffer->slot_count); n++) {
		if (visit(buffer, n, direction->first_seed + n))
			return -1;
		pulse_beat(exchange->link->pulse);
	}
	return 0;
}

/* How many messages the peer is ready for. Only a checked stream waits for a slot's receipt. */
static uint64_t allowance(const struct exchange *exchange)
{
	const struct round *round = exchange->round;
	bool is_client = exchange->link->role == ROLE_CLIENT;
	uint64_t arrived = exchange->in.ready;

	if (round->traffic == TRAFFIC_PING_PONG)
		return arrived + is_client;
	if (is_client)
		return round->check_each ? arrived + exchange->link->in_flight : round->count;
	return round->check_each ? arrived : arrived == round->count;
}

/* A slot takes a new payload once the put that last used it is done. */
static int release_messages(struct exchange *exchange)
{
	struct group *group = &exchange->link->group;
	struct direction *out = &exchange->out;
	uint64_t done = group->partners[exchange->peer].done - exchange->earlier_requests;
	uint64_t end = MIN(MIN(allowance(exchange), out->count), done + group->depth);

	for (; exchange->round->check_each && out->ready < end; out->ready++) {
		if (buffer_fill(&group->outgoing, out->ready, out->first_seed + out->ready))
			return -1;
	}
	out->ready = end;
	return 0;
}

/* A checked payload is compared as soon as its signal shows, and its slot readied for the next. */
static int take_arrivals(struct exchange *exchange)
{
	struct group *group = &exchange->link->group;
	struct direction *in = &exchange->in;

	if (proxy_read_signals(group, exchange->peer, SIGNAL_INDEXED))
		return -1;

	uint64_t arrived = group->partners[exchange->peer].signals_seen[SIGNAL_INDEXED] -
			   exchange->earlier_signals;

	if (arrived > in->count)
		return fail("wrong signal: its word counts %" PRIu64 " of %" PRIu64 " messages",
			    arrived, in->count);
	for (uint64_t n = in->ready; exchange->round->check_each && n < arrived; n++) {
		uint64_t next = n + group->incoming.slot_count;

		if (buffer_verify(&group->incoming, n, in->first_seed + n) ||
		    buffer_poison(&group->incoming, next, in->first_seed + next))
			return -1;
	}
	in->ready = arrived;
	return 0;
}

static int drive(struct exchange *exchange)
{
	struct group *group = &exchange->link->group;
	uint64_t last_done = 0, idle_passes = 0;

	while (exchange->in.ready < exchange->in.count || !proxy_is_done(group, exchange->peer)) {
		if (take_arrivals(exchange) || release_messages(exchange) ||
		    proxy_post(group, exchange->peer, exchange->out.ready) || proxy_poll(group))
			return -1;

		uint64_t done = exchange->in.ready + group->partners[exchange->peer].done;

		if (done != last_done) {
			idle_passes = 0;
			pulse_beat(exchange->link->pulse);
		} else if (++idle_passes % IDLE_PASSES_PER_YIELD == 0) {
			sched_yield();
		}
		last_done = done;
	}
	return 0;
}

static int prepare(struct exchange *exchange, struct link *link, const struct round *round)
{
	struct group *group = &link->group;
	bool is_client = link->role == ROLE_CLIENT;
	int peer = !group->rank;

	link->rounds++;
	*exchange = (struct exchange){
		.link = link,
		.round = round,
		.peer = peer,
		.out = direction_of(link, round, is_client),
		.in = direction_of(link, round, !is_client),
		.earlier_signals = group->partners[peer].signals_seen[SIGNAL_INDEXED],
		.earlier_requests = group->partners[peer].done,
	};
	proxy_begin(group, peer,
		    &(struct series){ exchange->out.count, exchange->out.size,
				      .signal = SIGNAL_INDEXED, .signals_each = true });

	/* A put names a slot of the peer's, so receipts too keep the layout of the payloads. */
	buffer_divide(&group->outgoing, round->size);
	buffer_divide(&group->incoming, round->size);
	group->outgoing.message_size = exchange->out.size;
	group->incoming.message_size = exchange->in.size;
	if (visit_slots(exchange, &group->outgoing, &exchange->out, buffer_fill))
		return -1;
	return visit_slots(exchange, &group->incoming, &exchange->in, buffer_poison);
}

static int poll_group(void *group)
{
	sched_yield();
	return proxy_poll(group);
}

int put_round_play(struct link *link, const struct round *round, uint64_t *nanoseconds)
{
	struct exchange exchange;

	pulse_describe(link->pulse, "%s puts of %" PRIu64 " bytes",
		       round->traffic == TRAFFIC_STREAM ? "streaming" : "exchanging", round->size);
	if (prepare(&exchange, link, round) || channel_barrier(&link->channel))
		return -1;

	uint64_t start = clock_ns();

	if (drive(&exchange))
		return -1;
	*nanoseconds = clock_ns() - start;

	/* NCCL's proxy never stops, so the peer's last operations may need this end's polls. */
	if (channel_barrier_busy(&link->channel, poll_group, &link->group))
		return -1;
	if (round->check_each)
		return 0;
	return visit_slots(&exchange, &link->group.incoming, &exchange.in, buffer_verify);
}
