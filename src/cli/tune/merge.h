/* Makes the tables of a site's file: the default's, but for what has been measured to gain. */
#ifndef WEFT_CLI_TUNE_MERGE_H
#define WEFT_CLI_TUNE_MERGE_H

#include "cli/tune/compare.h"

/*
 * Gives up the smallest gains of a job that would need too many columns, and says so. The result is
 * for free(), or NULL after a complaint.
 */
struct tables *merge_gains(const struct tables *baseline, struct jobs *jobs,
			   struct tune_findings *findings);

/* Tables, for free(), that are what merge_gains would make if a candidate gained everywhere. */
struct tables *merge_trial(const struct tables *baseline, int collective, uint32_t candidate);

#endif
