#include "nccl/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/macros.h"

#define LONGEST_NAME "AWS Libfabric"

char network_name[sizeof(LONGEST_NAME)] = "weft";

/* Recent releases compare the name before they call init. */
__attribute__((constructor)) static void answer_to_nccl_net(void)
{
	static const char *const names[] = { "Libfabric", LONGEST_NAME, "OFI" };
	const char *wanted = getenv("NCCL_NET");

	for (size_t i = 0; wanted && i < LENGTH(names); i++)
		if (!strcasecmp(wanted, names[i]))
			snprintf(network_name, sizeof(network_name), "%s", names[i]);
}

bool network_name_is_wanted(void)
{
	const char *wanted = getenv("NCCL_NET");

	return !wanted || !*wanted || !strcasecmp(wanted, network_name);
}
