#include "nccl/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/macros.h"

#define LONGEST_NAME "AWS Libfabric"

char network_name[sizeof(LONGEST_NAME)] = "weft";
static bool was_passed_over;

/* Only a library that leads to weft defines this, and it is found only if weft loads through one.
 */
extern const char weft_alias __attribute__((weak, visibility("default")));

bool names_are_borrowed(void)
{
	return &weft_alias;
}

/* Recent releases compare the name before they call init. */
__attribute__((constructor)) static void answer_to_nccl_net(void)
{
	static const char *const names[] = { "weft", "Libfabric", LONGEST_NAME, "OFI" };
	const char *wanted = getenv("NCCL_NET");

	if (names_are_borrowed())
		snprintf(network_name, sizeof(network_name), "Libfabric");
	for (size_t i = 0; wanted && i < LENGTH(names); i++)
		if (!strcasecmp(wanted, names[i]))
			snprintf(network_name, sizeof(network_name), "%s", names[i]);
	was_passed_over = !network_name_is_wanted();
}

bool network_name_was_passed_over(void)
{
	return was_passed_over;
}

bool network_name_is_wanted(void)
{
	const char *wanted = getenv("NCCL_NET");

	return !wanted || !*wanted || !strcasecmp(wanted, network_name);
}
