/* Grouping, on generated PCI trees. */
#include "topo/groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "support/random.h"
#include "unit/unit.h"

enum { MAX_NICS = 128 };

struct machine {
	int switches, gpus, nics; /* the last two for each switch */
};

struct grouping {
	int nic_count, count;
	char addresses[MAX_NICS][16];
	struct nic_group groups[MAX_NICS];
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

static hwloc_topology_t build(struct machine machine)
{
	static const char sets[] = "os_index=\"0\" cpuset=\"0x1\" complete_cpuset=\"0x1\" "
				   "nodeset=\"0x1\" complete_nodeset=\"0x1\"";
	char path[] = "/tmp/weft-unit-XXXXXX";
	FILE *xml = fdopen(mkstemp(path), "w");
	hwloc_topology_t topology;

	if (!xml)
		abort();
	fprintf(xml,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
		"<object type=\"Machine\" %s>\n<object type=\"NUMANode\" %s/>\n<object type=\"PU\" "
		"%s/>\n",
		sets, sets, sets);
	for (int bus = 1; bus <= machine.switches; bus++)
		write_switch(xml, bus, machine);
	fputs("</object>\n</topology>\n", xml);
	fclose(xml);

	bool loaded = topology_load(&topology, path);

	unlink(path);
	if (!loaded)
		abort();
	return topology;
}

/* The NICs are listed backwards, and with a seed about one in four is missing. */
static void group(struct machine machine, uint64_t *seed, struct grouping *result)
{
	hwloc_topology_t topology = build(machine);
	const char *addresses[MAX_NICS];

	result->nic_count = 0;
	for (int i = machine.switches * machine.nics - 1; i >= 0; i--) {
		char *address = result->addresses[result->nic_count];

		if (seed && random_below(seed, 4) == 0)
			continue;
		snprintf(address, sizeof(result->addresses[0]), "0000:%02x:%02x.0",
			 (uint8_t)(1 + i / machine.nics), (uint8_t)(i % machine.nics));
		addresses[result->nic_count++] = address;
	}
	result->count = groups_form(topology, addresses, result->nic_count, result->groups);
	EXPECT(topology_has_efa_card(topology));
	hwloc_topology_destroy(topology);
}

static void expect_groups(struct machine machine, int count, int rails)
{
	struct grouping result;

	group(machine, NULL, &result);
	EXPECT(result.count == count);
	for (int i = 0; i < result.count; i++)
		EXPECT(result.groups[i].count == rails);
}

UNIT_TEST(each_gpu_gets_its_share_of_the_nearest_nics)
{
	expect_groups((struct machine){ 8, 1, 4 }, 8, 4); /* p5 */
	expect_groups((struct machine){ 4, 2, 4 }, 8, 2); /* p5en */
	expect_groups((struct machine){ 4, 2, 1 }, 4, 1); /* p4d */
}

UNIT_TEST(no_group_has_more_than_eight_rails)
{
	expect_groups((struct machine){ 1, 1, 12 }, 2, 6);
}

UNIT_TEST(nics_without_a_gpu_stand_alone)
{
	expect_groups((struct machine){ 2, 0, 3 }, 6, 1);
}

UNIT_TEST(every_nic_is_in_one_group_of_its_own_switch_in_bus_order)
{
	uint64_t seed = 3;

	for (int round = 0; round < 100; round++) {
		struct machine machine = { 1 + (int)random_below(&seed, 6),
					   (int)random_below(&seed, 4),
					   1 + (int)random_below(&seed, 20) };
		struct grouping result;
		const char *previous = "";
		int seen = 0;

		group(machine, &seed, &result);
		for (const struct nic_group *at = result.groups; at < result.groups + result.count;
		     at++) {
			EXPECT(at->count >= 1 && at->count <= MAX_RAILS);
			for (int i = 0; i < at->count; i++, seen++) {
				const char *address = result.addresses[at->nics[i]];

				EXPECT(strcmp(previous, address) < 0);
				EXPECT(!i || !strncmp(previous, address, strlen("0000:00")));
				previous = address;
			}
		}
		EXPECT(seen == result.nic_count);
	}
}
