/*
 * Runs nccl-tests for the default and for each method. A method is asked for through a table, and
 * never through NCCL_PROTO, which would switch off NCCL's own guard against an unsafe LL128. The
 * tuner takes only what NCCL and weft allow on the hosts themselves, and a probe shows what ran.
 */
#ifndef WEFT_CLI_TUNE_SWEEP_H
#define WEFT_CLI_TUNE_SWEEP_H

#include "cli/tune/options.h"
#include "cli/tune/run.h"

/* Makes a new folder for the outputs. Its path is for free(), or NULL after a complaint. */
char *sweep_make_folder(const struct tune_options *options);

/* Returns 0, also if runs have failed, or -1 once it has complained. */
int sweep_run(const struct tune_options *options, const char *folder, struct runs *runs);

/* With the outputs and tables in it. */
void sweep_remove_folder(const char *folder);

#endif
