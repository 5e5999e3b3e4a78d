#include "cli/arguments.h"

#include <inttypes.h>

#include "base/parse.h"
#include "cli/complain.h"

int take_number(const char *name, const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	if (!parse_number(text, value) || *value < min || *value > max)
		return fail("%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			    name, min, max, text);
	return 0;
}

int take_int(const char *name, const char *text, int min, int max, int *value)
{
	uint64_t number;

	if (take_number(name, text, min, max, &number))
		return -1;
	*value = (int)number;
	return 0;
}
