#include "platform/protocols.h"

#include <string.h>
#include <strings.h>

#include "base/environment.h"
#include "base/findings.h"

static bool lists(const char *list, const char *end, const char *name)
{
	for (size_t length; list < end; list += length + 1) {
		length = strcspn(list, ",;");
		if (length == strlen(name) && !strncasecmp(list, name, length))
			return true;
	}
	return false;
}

/* The form is "[function:][^]name,name;...". Only the first part may apply to all functions. */
bool protocols_are_simple(const char *value)
{
	if (value[strcspn(value, ":;")] == ':')
		return false;
	for (const char *end; *value; value = end + (*end != '\0')) {
		const char *colon = value + strcspn(value, ":;");
		const char *list = *colon == ':' ? colon + 1 : value;
		bool excludes = *list == '^';

		end = value + strcspn(value, ";");
		if (lists(list + excludes, end, "LL") != excludes ||
		    lists(list + excludes, end, "LL128") != excludes)
			return false;
	}
	return true;
}

const char *protocols_assignment(const char *reason)
{
	static bool has_warned;
	const char *value = environment_get("NCCL_PROTO");

	if (!value)
		return "NCCL_PROTO=simple";
	if (!protocols_are_simple(value) && !has_warned) {
		has_warned = true;
		finding_warn(
			FINDING_UNSAFE_PROTOCOL,
			"NCCL_PROTO=\"%.64s\" allows LL or LL128, which can silently corrupt data "
			"here: %s.",
			value, reason);
	}
	return NULL;
}
