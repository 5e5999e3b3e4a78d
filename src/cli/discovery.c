#include "cli/discovery.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "cli/complain.h"

static char logged[4096];
static char warnings[sizeof(logged)];

static void append(char *list, const char *text)
{
	size_t used = strlen(list);

	snprintf(list + used, sizeof(logged) - used, "%s%s", used ? "\n" : "", text);
}

static void collect(enum log_level level, const char *file, int line, const char *text)
{
	append(logged, text);
	if (level == LOG_WARNING)
		append(warnings, text);
}

const struct host *discovery_run(void)
{
	log_set_sink(collect);

	const struct host *host = host_discover() == STATUS_OK ? host_get() : NULL;

	log_set_sink(NULL);
	if (!host)
		complain("no usable device: %s", logged);
	else if (warnings[0])
		complain("warning: %s", warnings);
	return host;
}

const char *discovery_text(void)
{
	return logged;
}
