#include "nccl/protocols.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/environment.h"
#include "base/log.h"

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

/* Older releases initialise a plugin even when NCCL_NET rules it out. */
static bool another_network_was_chosen(void)
{
	const char *network = getenv("NCCL_NET");

	return network && *network && strcasecmp(network, "weft") != 0;
}

static enum status enforce(const char *reason)
{
	static bool has_warned;
	const char *value = getenv("NCCL_PROTO");

	if (value && *value) {
		if (!protocols_are_simple(value) && !has_warned) {
			has_warned = true;
			log_warn("NCCL_PROTO=\"%.64s\" allows LL or LL128, which can silently "
				 "corrupt data here: %s. Fix: unset NCCL_PROTO.",
				 value, reason);
		}
		return STATUS_OK;
	}
	if (!environment_publish("NCCL_PROTO=simple")) {
		log_warn("cannot set NCCL_PROTO: out of memory.");
		return STATUS_SYSTEM;
	}
	log_note("set NCCL_PROTO=simple, since %s.", reason);
	return STATUS_OK;
}

enum status protocols_keep_to_simple(const char *reason)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);

	enum status status = another_network_was_chosen() ? STATUS_OK : enforce(reason);

	pthread_mutex_unlock(&lock);
	return status;
}
