#include "topo/shortfall.h"

#include <stdio.h>

#include "base/findings.h"
#include "base/macros.h"
#include "topo/cards.h"

#define CONSEQUENCE "A collective runs at the pace of its slowest GPU."

static bool warn_of_short_groups(const struct layout *layout)
{
	const struct nic_group *first = NULL;
	char others[64] = "";
	int count = 0;

	for (int i = 0; i < layout->group_count; i++)
		if (layout->groups[i].missing && !count++)
			first = &layout->groups[i];
	if (!first)
		return false;
	if (count > 1)
		snprintf(others, sizeof(others), ", and %d more %s short", count - 1,
			 count == 2 ? "device is" : "devices are");
	finding_warn(FINDING_MISSING_NICS,
		     "device %d (%s) has only %d of its %d NICs%s. " CONSEQUENCE,
		     (int)(first - layout->groups), layout->nics[first->nics[0]].name, first->count,
		     first->count + first->missing, others);
	return true;
}

/* Where a GPU has one NIC, its loss leaves no short group. */
static void compare_totals(const struct layout *layout)
{
	int usable = 0, present = 0;

	for (int i = 0; i < layout->nic_count; i++)
		usable += !!card_model_of(
			pci_device_at(layout->topology, layout->nics[i].pci_address));
	for (hwloc_obj_t card = NULL;
	     usable && (card = hwloc_get_next_pcidev(layout->topology, card));)
		present += !!card_model_of(card);

	int expected = MAX(present, layout->instance->nics);

	if (!usable || usable >= expected)
		return;
	/* Up to half is a container's usual share. */
	if (usable > expected / 2)
		finding_warn(FINDING_MISSING_NICS,
			     "only %d of this machine's %d NICs can be used. " CONSEQUENCE, usable,
			     expected);
	else
		log_note("this process has %d of the machine's %d NICs.", usable, expected);
}

void shortfall_report(const struct layout *layout)
{
	if (!warn_of_short_groups(layout))
		compare_totals(layout);
}
