/* Grouping of NICs as libfabric may list them. tests/topo has the instance types. */
#include "topo/groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "host/device.h"
#include "support/random.h"
#include "topo/cards.h"
#include "unit/unit.h"

enum { MAX_NICS = 128 };

struct machine {
	int switches, gpus, nics; /* the last two for each switch */
};

static void write_switch(FILE *xml, int bus, struct machine machine)
{
	fprintf(xml,
		"<object type=\"Bridge\" bridge_type=\"0-1\" bridge_pci=\"0000:[%02x-%02x]\">\n",
		bus, bus);
	for (int slot = 0; slot < machine.nics + machine.gpus; slot++)
		fprintf(xml,
			"<object type=\"PCIDev\" pci_busid=\"0000:%02x:%02x.0\" pci_type=\"%s "
			"00\"/>\n",
			bus, slot,
			slot < machine.nics ? "0200 [1d0f:efa1] [1d0f:efa1]"
					    : "0302 [10de:2330] [10de:0000]");
	fputs("</object>\n", xml);
}

static void write_switches(FILE *xml, const void *argument)
{
	const struct machine *machine = argument;

	for (int bus = 1; bus <= machine->switches; bus++)
		write_switch(xml, bus, *machine);
}

static hwloc_topology_t build(void (*write_pci)(FILE *xml, const void *argument),
			      const void *argument)
{
	static const char sets[] = "os_index=\"0\" cpuset=\"0x1\" complete_cpuset=\"0x1\" "
				   "nodeset=\"0x1\" complete_nodeset=\"0x1\"";
	char *text;
	size_t length;
	FILE *xml = open_memstream(&text, &length);
	hwloc_topology_t topology;

	if (!xml)
		abort();
	fprintf(xml,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
		"<object type=\"Machine\" %s>\n<object type=\"NUMANode\" %s/>\n<object type=\"PU\" "
		"%s/>\n",
		sets, sets, sets);
	write_pci(xml, argument);
	fputs("</object>\n</topology>\n", xml);
	fclose(xml);

	bool loaded = topology_load(&topology, text);

	free(text);
	if (!loaded)
		abort();
	return topology;
}

struct grouping {
	struct layout layout;
	struct nic nics[MAX_NICS];
};

static void add_nic(struct grouping *grouping, const char *name, int bus, int slot)
{
	struct nic *nic = &grouping->nics[grouping->layout.nic_count++];

	*nic = (struct nic){ name, .speed = 100000 };
	if (bus)
		snprintf(nic->pci_address, sizeof(nic->pci_address), "0000:%02x:%02x.0", bus, slot);
}

/* With a seed, about one NIC in four is not usable. */
static void begin(struct grouping *grouping, struct machine machine, uint64_t *seed)
{
	grouping->layout = (struct layout){ .topology = build(write_switches, &machine),
					    .instance = instance_named(""),
					    .can_stripe = true,
					    .max_rails = MAX_RAILS,
					    .nics = grouping->nics };
	for (int i = 0; i < machine.switches * machine.nics; i++)
		if (!seed || random_below(seed, 4))
			add_nic(grouping, "", 1 + i / machine.nics, i % machine.nics);
	EXPECT(topology_has_efa_card(grouping->layout.topology));
	EXPECT(!topology_has_cxi_card(grouping->layout.topology));
}

static void end(struct grouping *grouping)
{
	free(grouping->layout.groups);
	hwloc_topology_destroy(grouping->layout.topology);
}

/* Each digit is the size of a group. */
static void expect_sizes(struct grouping *grouping, const char *sizes)
{
	struct layout *layout = &grouping->layout;
	char seen[MAX_NICS + 1] = "";

	EXPECT(groups_form(layout));
	for (int i = 0; i < layout->group_count; i++)
		seen[i] = (char)('0' + layout->groups[i].count);
	EXPECT(!strcmp(seen, sizes));
	end(grouping);
}

UNIT_TEST(no_group_has_more_than_eight_rails)
{
	struct grouping grouping;

	begin(&grouping, (struct machine){ 1, 1, 12 }, NULL);
	expect_sizes(&grouping, "66");
}

UNIT_TEST(nics_that_cannot_stripe_stand_alone)
{
	struct grouping grouping;

	begin(&grouping, (struct machine){ 1, 1, 3 }, NULL);
	grouping.layout.can_stripe = false;
	expect_sizes(&grouping, "111");
}

UNIT_TEST(a_slower_nic_joins_no_faster_group)
{
	struct grouping grouping;

	begin(&grouping, (struct machine){ 1, 1, 4 }, NULL);
	grouping.nics[1].speed = 25000;
	expect_sizes(&grouping, "31");
}

UNIT_TEST(nics_that_the_tree_lacks_stand_alone)
{
	struct grouping grouping;

	begin(&grouping, (struct machine){ 1, 1, 2 }, NULL);
	add_nic(&grouping, "virtual", 0, 0);
	add_nic(&grouping, "elsewhere", 0x80, 0);
	add_nic(&grouping, "elsewhere", 0x80, 1);
	expect_sizes(&grouping, "1211");
}

/* Two functions of one card, and one of another. */
static void write_functions(FILE *xml, const void *model)
{
	static const char *const guids[] = { "a1:0000:4f00", "b2:0000:4f01", "c3:0001:4f00" };

	fputs("<object type=\"Bridge\" bridge_type=\"0-1\" bridge_pci=\"0000:[01-01]\">\n", xml);
	for (size_t i = 0; i < LENGTH(guids); i++)
		fprintf(xml,
			"<object type=\"PCIDev\" pci_busid=\"0000:01:%02zx.0\" "
			"pci_type=\"0200 [1d0f:%s] [1d0f:0000] 00\">\n"
			"<object type=\"OSDev\" name=\"rdma\" osdev_type=\"3\">\n"
			"<info name=\"NodeGUID\" value=\"0123:45%s\"/>\n</object>\n</object>\n",
			i, (const char *)model, guids[i]);
	fputs("</object>\n", xml);
}

static void find_guids(const char *model, uint64_t guids[3])
{
	static struct rail rails[] = { { .name = "a" }, { .name = "b" }, { .name = "c" } };
	static struct device device;
	struct grouping grouping;

	grouping.layout = (struct layout){ build(write_functions, model), instance_named(""),
					   .max_rails = 1, .nics = grouping.nics };
	for (int i = 0; i < 3; i++)
		add_nic(&grouping, rails[i].name, 1, i);
	EXPECT(groups_form(&grouping.layout) && grouping.layout.group_count == 3);
	for (int i = 0; i < grouping.layout.group_count; i++) {
		device_init(&device, rails, &grouping.layout.groups[i], &(struct settings){ 0 },
			    (struct gpu_access){ 0 });
		guids[i] = device.guid;
	}
	end(&grouping);
}

UNIT_TEST(functions_of_one_card_are_one_adapter_to_nccl_from_efa3_on)
{
	uint64_t guids[3] = { 0 };

	find_guids("efa3", guids);
	EXPECT(guids[0] == guids[1] && guids[0] != guids[2]);
	find_guids("efa2", guids);
	EXPECT(guids[0] != guids[1] && guids[0] != guids[2]);
}

static void shuffle(struct nic *nics, int count, uint64_t *seed)
{
	for (; count > 1; count--) {
		struct nic *other = &nics[random_below(seed, (uint64_t)count)], moved = *other;

		*other = nics[count - 1];
		nics[count - 1] = moved;
	}
}

/* Forms the groups anew, checks that they hold each NIC once, and spells them out. */
static void spell_groups(struct layout *layout, char *text)
{
	int uses[MAX_NICS] = { 0 };

	free(layout->groups);
	EXPECT(groups_form(layout));
	*text = '\0';
	for (int i = 0; i < layout->group_count; i++) {
		const struct nic_group *group = &layout->groups[i];
		const struct nic *first = &layout->nics[group->nics[0]];

		EXPECT(group->count >= 1 && group->count <= MAX_RAILS);
		for (int rail = 0; rail < group->count; rail++) {
			const struct nic *nic = &layout->nics[group->nics[rail]];

			EXPECT(!strncmp(nic->pci_address, first->pci_address, strlen("0000:00")));
			uses[group->nics[rail]]++;
			text = stpcpy(stpcpy(text, nic->pci_address), nic->name);
		}
		text = stpcpy(text, "|");
	}
	for (int i = 0; i < layout->nic_count; i++)
		EXPECT(uses[i] == 1);
}

UNIT_TEST(any_subset_in_any_order_gives_the_same_groups_with_each_nic_once)
{
	static const char *const strays[] = { "eth0", "eth1", "eth2" };
	uint64_t seed = 3;

	for (int round = 0; round < 300; round++) {
		struct machine machine = { 1 + (int)random_below(&seed, 6),
					   (int)random_below(&seed, 4),
					   1 + (int)random_below(&seed, 20) };
		char in_order[MAX_NICS * 32], shuffled[sizeof(in_order)];
		struct grouping grouping;

		begin(&grouping, machine, &seed);
		/* Without an address, outside the tree, or a second port of a card. */
		for (size_t i = 0; i < LENGTH(strays); i++)
			add_nic(&grouping, strays[i], (int)random_below(&seed, 8), 0);
		spell_groups(&grouping.layout, in_order);
		shuffle(grouping.nics, grouping.layout.nic_count, &seed);
		spell_groups(&grouping.layout, shuffled);
		EXPECT(!strcmp(in_order, shuffled));
		end(&grouping);
	}
}
