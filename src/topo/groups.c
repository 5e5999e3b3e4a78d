#include "topo/groups.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "topo/cards.h"

/*
 * A place in a group. A card that the process cannot use holds one too, so that a container gets
 * parts of the host's groups, and not new ones that cut across them.
 */
struct seat {
	const struct nic *nic; /* NULL for such a card */
	struct pci_address address;
	hwloc_obj_t card, bridge;
};

hwloc_obj_t group_card(const struct layout *layout, const struct nic_group *group, int rail)
{
	return pci_device_at(layout->topology, layout->nics[group->nics[rail]].pci_address);
}

static hwloc_obj_t nearest_bridge_with_gpu(hwloc_topology_t topology, hwloc_obj_t card)
{
	for (hwloc_obj_t above = card ? card->parent : NULL;
	     above && above->type == HWLOC_OBJ_BRIDGE; above = above->parent)
		if (next_gpu_below(topology, above, NULL))
			return above;
	return NULL;
}

static int by_address(const void *left, const void *right)
{
	const struct seat *a = left, *b = right;
	int order = strcmp(a->address.text, b->address.text);

	return order || !a->nic || !b->nic ? order : strcmp(a->nic->name, b->nic->name);
}

static bool has_seat(const struct seat *seats, int count, hwloc_obj_t card)
{
	for (int i = 0; i < count; i++)
		if (seats[i].card == card)
			return true;
	return false;
}

/* Returns their number. They are in bus order. */
static int list_seats(const struct layout *layout, struct seat *seats)
{
	hwloc_topology_t topology = layout->topology;
	int count = 0;

	for (const struct nic *nic = layout->nics; nic < layout->nics + layout->nic_count; nic++) {
		struct seat seat = { nic, .card = pci_device_at(topology, nic->pci_address) };

		memcpy(seat.address.text, nic->pci_address, sizeof(seat.address.text));
		if (!layout->instance->has_nvlink_managers || !card_is_connectx(seat.card))
			seats[count++] = seat;
	}
	for (hwloc_obj_t card = NULL; topology && (card = hwloc_get_next_pcidev(topology, card));)
		if (card_model_of(card) && !has_seat(seats, count, card))
			seats[count++] = (struct seat){ NULL, pci_address_of(card), .card = card };
	for (int i = 0; i < count; i++)
		seats[i].bridge = nearest_bridge_with_gpu(topology, seats[i].card);
	qsort(seats, (size_t)count, sizeof(*seats), by_address);
	return count;
}

/* Moves seats[from] back to seats[to], and keeps the order of the others. */
static void move_seat(struct seat *seats, int from, int to)
{
	struct seat moved = seats[from];

	memmove(&seats[to + 1], &seats[to], (size_t)(from - to) * sizeof(*seats));
	seats[to] = moved;
}

/* Stripes are equal, so a slower NIC would hold up the others. */
static bool are_siblings(const struct seat *a, const struct seat *b)
{
	return a->bridge && a->bridge == b->bridge &&
	       card_model_of(a->card) == card_model_of(b->card) &&
	       (!a->nic || !b->nic || a->nic->speed == b->nic->speed);
}

/* Brings the siblings of the first seat up behind it. Returns their number, with itself. */
static int gather_siblings(struct seat *seats, int count)
{
	struct seat model = seats[0];
	int gathered = 1;

	for (int i = 1; i < count; i++) {
		if (!are_siblings(&model, &seats[i]))
			continue;
		if (!model.nic)
			model = seats[i];
		move_seat(seats, i, gathered++);
	}
	return gathered;
}

/* Rail i meets the peer's rail i, and that is fastest between equal functions: 0, 1, 0, 1. */
static void alternate_functions(const struct layout *layout, struct seat *seats, int count)
{
	if (!layout->instance->pairs_share_cards)
		return;
	for (int i = 0; i < count; i++)
		if (card_function(seats[i].card) < 0)
			return;
	for (int place = 0; place < count; place++) {
		int next = place;

		while (next < count && card_function(seats[next].card) != place % 2)
			next++;
		if (next < count)
			move_seat(seats, next, place);
	}
}

static void add_group(struct layout *layout, const struct seat *seats, int count)
{
	struct seat taken[MAX_RAILS];
	int rails = 0;

	for (int i = 0; i < count; i++)
		if (seats[i].nic)
			taken[rails++] = seats[i];
	if (!rails)
		return;
	alternate_functions(layout, taken, rails);

	struct nic_group *group = &layout->groups[layout->group_count++];

	group->count = MIN(rails, layout->max_rails);
	group->missing = MIN(count, layout->max_rails) - group->count;
	group->card = card_identity(taken[0].card);
	group->bridge = taken[0].bridge;
	for (int i = 0; i < group->count; i++) {
		group->nics[i] = (int)(taken[i].nic - layout->nics);
		group->speed += taken[i].nic->speed;
	}
	if (layout->instance->gpu_speed)
		group->speed = MIN(group->speed, layout->instance->gpu_speed);
}

static void share_out(struct layout *layout, struct seat *siblings, int count)
{
	int shares = count;

	if (layout->can_stripe && siblings->bridge)
		shares = MAX(MIN(count, count_gpus_below(layout->topology, siblings->bridge)),
			     DIV_ROUND_UP(count, MAX_RAILS));
	alternate_functions(layout, siblings, count);
	for (int share = 0; share < shares; share++) {
		int first = DIV_ROUND_UP(share * count, shares);
		int end = DIV_ROUND_UP((share + 1) * count, shares);

		add_group(layout, &siblings[first], end - first);
	}
}

static bool has_near_nic(const struct seat *seats, int count, hwloc_obj_t gpu)
{
	for (hwloc_obj_t above = gpu->parent; above; above = above->parent)
		for (int i = 0; i < count; i++)
			if (seats[i].nic && seats[i].bridge == above)
				return true;
	return false;
}

/* A far NIC adds nothing once every GPU of its NUMA node has a near one. */
static bool is_spare(const struct layout *layout, const struct seat *seats, int count,
		     const struct seat *seat)
{
	hwloc_topology_t topology = layout->topology;

	if (!layout->instance->prefers_near_nics || seat->bridge || !seat->card)
		return false;

	hwloc_obj_t socket = hwloc_get_non_io_ancestor_obj(topology, seat->card);
	hwloc_obj_t gpu = next_gpu_below(topology, socket, NULL);
	bool all_served = gpu;

	for (; gpu; gpu = next_gpu_below(topology, socket, gpu))
		all_served &= has_near_nic(seats, count, gpu);
	return all_served;
}

/* A card that failed or was never attached holds no seat. On a known type, all groups are alike. */
static void expect_equal_groups(struct layout *layout)
{
	const struct instance *instance = layout->instance;
	struct nic_group *end = layout->groups + layout->group_count;
	int most = 0;

	for (const struct nic_group *group = layout->groups; group < end; group++)
		most = MAX(most, group->count + group->missing);
	if (instance->nics)
		most = MIN(most, DIV_ROUND_UP(instance->nics, instance->gpus));
	for (struct nic_group *group = layout->groups; group < end; group++)
		if (group->bridge && card_model_of(group_card(layout, group, 0)))
			group->missing = MAX(group->missing, most - group->count);
}

bool groups_form(struct layout *layout)
{
	int pci_devices = layout->topology
				  ? hwloc_get_nbobjs_by_type(layout->topology, HWLOC_OBJ_PCI_DEVICE)
				  : 0;
	struct seat *seats = calloc((size_t)layout->nic_count + pci_devices + 1, sizeof(*seats));

	layout->group_count = 0;
	layout->groups =
		seats ? calloc((size_t)layout->nic_count + 1, sizeof(*layout->groups)) : NULL;
	if (!layout->groups) {
		free(seats);
		return false;
	}

	int count = list_seats(layout, seats);

	for (int first = 0, siblings; first < count; first += siblings) {
		siblings = gather_siblings(&seats[first], count - first);
		if (!is_spare(layout, seats, count, &seats[first]))
			share_out(layout, &seats[first], siblings);
	}
	if (layout->instance->gpus)
		expect_equal_groups(layout);
	free(seats);
	return true;
}
