/* A side's registrations, and when the buffers in them go back to the application. */
#include "simulation/flow.h"
#include "simulation/machine.h"
#include "support/check.h"

enum { MAX_SHARERS = 4 };

/* By area. An entry is a rank, once for each of its registrations. */
static struct sharers {
	const struct area *area;
	const struct rank *ranks[MAX_SHARERS];
} sharers[AREAS];

static struct sharers *sharers_of(const struct area *area)
{
	struct sharers *entry = sharers;

	while (entry->area && entry->area != area)
		entry++;
	entry->area = area;
	return entry;
}

static struct area *choose_area(const struct side *side)
{
	struct area *area = one_in(traffic.sharing_odds) ? arena_any_area() : NULL;

	if (!area || area->holders == MAX_SHARERS || area->memory != side->memory)
		area = arena_unused_area();
	area->memory = side->memory;
	return area;
}

static bool hold(struct side *side, struct holding *holding)
{
	struct area *area = choose_area(side);
	const struct rank **ranks = sharers_of(area)->ranks;

	if (!side_accepts(side, net_reg_mr(&side->end, area->start, area->size, area->memory,
					   &holding->mhandle)))
		return false;
	ranks[area->holders++] = side->rank;
	holding->area = area;
	return true;
}

static struct slot *lend(struct side *side, struct holding *holding, size_t size)
{
	struct slot *slot = slot_open(holding->area, size, side->end.sends, side);

	if (slot) {
		slot->slice.mhandle = holding->mhandle;
		holding->buffers++;
	}
	return slot;
}

bool holding_lend(struct side *side, size_t size, struct slot **slot, struct holding **holding)
{
	/* Deep queues spread out, so that they use up the key slots. */
	unsigned int first = roll(side->depth > 40 || one_in(16) ? MAX_HOLDINGS : 1);

	for (unsigned int i = 0; i < MAX_HOLDINGS; i++) {
		*holding = &side->holdings[(first + i) % MAX_HOLDINGS];
		if (!(*holding)->area && !hold(side, *holding))
			return false;
		*slot = lend(side, *holding, size);
		if (*slot)
			return true;
	}
	return false;
}

/* Returns whether the rank still has the area registered. */
static bool leave(struct area *area, const struct rank *rank)
{
	const struct rank **ranks = sharers_of(area)->ranks;
	int at = 0;

	while (ranks[at] != rank)
		at++;
	ranks[at] = ranks[--area->holders];
	for (int i = 0; i < area->holders; i++)
		if (ranks[i] == rank)
			return true;
	return false;
}

/* Memory that its communicator has registered twice is safe only from the last deregistration. */
void holding_forget(struct side *side, struct holding *holding)
{
	struct area *area = holding->area;

	*holding = (struct holding){ 0 };
	if (leave(area, side->rank))
		return;
	for (struct slot *slot = area->slots; slot < area->slots + SLOTS_PER_AREA; slot++)
		if (slot->is_open && ((const struct side *)slot->owner)->rank == side->rank)
			slot_close(slot);
}

void holding_deregister(struct side *side, struct holding *holding)
{
	CHECK_OK(net_dereg_mr(&side->end, holding->mhandle));
	holding_forget(side, holding);
}
