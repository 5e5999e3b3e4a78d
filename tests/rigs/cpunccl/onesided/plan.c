/* Draws a flow's operations from a seed. Each flow has a part of each window to itself. */
#include "onesided.h"

#include <stdlib.h>

/* Room that is held back for each operation still to come: 8 bytes, and the widest gap. */
enum { WIDEST_GAP = 8, RESERVE = 8 + WIDEST_GAP };

struct planner {
	uint64_t seed;
	size_t from, to, room;
	int remaining;
};

uint64_t scramble(uint64_t seed)
{
	for (int i = 0; i < 3; i++)
		seed = (seed ^ seed >> 29) * 0x9e3779b97f4a7c15 + 1;
	return seed ^ seed >> 32;
}

void *allocate(const struct rank *rank, size_t count, size_t bytes)
{
	void *memory = calloc(count, bytes);

	if (!memory)
		fail(rank, "out of memory");
	return memory;
}

static uint64_t draw(struct planner *planner, uint64_t limit)
{
	planner->seed = scramble(planner->seed);
	return planner->seed % limit;
}

static size_t draw_size(struct planner *planner)
{
	size_t spare = planner->room - planner->remaining * RESERVE;
	size_t limits[] = { 8, 256, 16384, spare / 2 };
	size_t limit = limits[draw(planner, 4)];

	return 1 + draw(planner, limit <= spare / 2 && limit ? limit : 8);
}

/* Sources and targets have any alignment, and at least one byte after a target stays empty. */
static struct transfer take_room(struct planner *planner, enum gin_kind kind, size_t bytes)
{
	struct transfer transfer = {
		.kind = kind, .from = planner->from, .to = planner->to, .bytes = bytes
	};

	planner->from += bytes + 1 + draw(planner, WIDEST_GAP);
	planner->to += bytes + 1 + draw(planner, WIDEST_GAP);
	planner->room -= bytes + WIDEST_GAP;
	return transfer;
}

/* Amounts that recur, amounts that do not, and amounts that need more than 32 bits. */
static struct transfer with_signal(struct planner *planner, struct transfer transfer)
{
	static const uint64_t limits[] = { 1, 4, 1 << 20, 1ULL << 40 };
	bool is_shared = !draw(planner, 3);

	if (transfer.kind == GIN_SIGNAL && release.has_va_signals && draw(planner, 3))
		transfer.word = is_shared ? SHARED_VA : OWN_VA;
	else
		transfer.word = is_shared ? SHARED_INDEXED : OWN_INDEXED;
	transfer.amount = 1 + draw(planner, limits[draw(planner, 4)]);
	return transfer;
}

static struct transfer draw_transfer(struct planner *planner)
{
	uint64_t choice = draw(planner, 10);
	struct transfer transfer;

	if (choice < 3)
		return with_signal(planner, (struct transfer){ .kind = GIN_SIGNAL });
	if (choice == 3 && release.has_gets)
		return take_room(planner, GIN_GET, draw_size(planner));
	if (choice == 4 && release.has_values) {
		transfer = take_room(planner, GIN_PUT_VALUE, 1 << draw(planner, 4));
	} else {
		transfer = take_room(planner, GIN_PUT, draw_size(planner));
		transfer.counts = draw(planner, 2);
	}
	return draw(planner, 3) ? transfer : with_signal(planner, transfer);
}

/* It ends with a put and then a strong signal, which therefore covers all of the flow. */
struct flow plan_flow(const struct job *job, int sender, int target, int context, int contexts,
		      int length)
{
	int ranks = job->rank->count;
	size_t part = job->windows[INBOX].bytes / ranks / contexts;
	struct flow flow = { sender, target, context, length,
			     allocate(job->rank, length, sizeof(struct transfer)) };
	struct planner planner = {
		.seed = scramble(job->round) + ((uint64_t)context * ranks + sender) * ranks +
			target,
		.from = (target * contexts + context) * part,
		.to = (sender * contexts + context) * part,
		.room = part,
		.remaining = length,
	};

	if (length < 2 || part < (size_t)length * RESERVE)
		fail(job->rank, "a flow needs 2 or more operations, and %d bytes of -e for each",
		     RESERVE * contexts);
	for (; planner.remaining > 2; planner.remaining--) {
		struct transfer *transfer = &flow.transfers[length - planner.remaining];

		*transfer = draw_transfer(&planner);
		if (transfer->kind == GIN_GET) /* It lands in the sender's part for this target. */
			transfer->to = transfer->from;
	}
	flow.transfers[length - 2] = take_room(&planner, GIN_PUT, 1 + draw_size(&planner));
	flow.transfers[length - 1] =
		(struct transfer){ .kind = GIN_SIGNAL, .word = OWN_INDEXED, .amount = 1 };
	return flow;
}

void plan_add_flaw(const struct job *job, struct flow *flow)
{
	struct transfer *last_two = &flow->transfers[flow->length - 2];
	struct transfer put = last_two[0];

	if (flow->sender != 0 || flow->target != 1 || flow->context != 0)
		return;
	if (job->flaw == FLAW_EARLY) {
		last_two[0] = last_two[1];
		last_two[1] = put;
	}
	last_two[1].amount += job->flaw == FLAW_TWICE;
	last_two[0].bytes += job->flaw == FLAW_LONG;
	last_two[0].bytes -= job->flaw == FLAW_SHORT;
}
