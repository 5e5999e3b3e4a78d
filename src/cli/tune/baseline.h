/* The tables that the measured hosts have by default, and which a site's file would replace. */
#ifndef WEFT_CLI_TUNE_BASELINE_H
#define WEFT_CLI_TUNE_BASELINE_H

#include "cli/tune/run.h"

struct baseline {
	struct tables tables;
	char instances[INSTANCES_SIZE]; /* whom the site's file is for; empty for all hosts */
};

/*
 * From the plugin's lines in the runs that count. Where they have none, `instance` decides: a
 * type, "none" or NULL. The result is for free(), or NULL after a complaint.
 */
struct baseline *baseline_find(const struct runs *runs, const char *instance);

/* The table of methods that covers such a job, or NULL. */
const struct table *baseline_methods(const struct tables *tables, int collective, uint32_t ranks,
				     uint32_t nodes);

#endif
