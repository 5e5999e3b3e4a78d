/* Reads what nccl-tests prints, in the layouts of its releases 1.0 to 2.19. */
#ifndef WEFT_CLI_TUNE_OUTPUT_H
#define WEFT_CLI_TUNE_OUTPUT_H

#include "cli/tune/run.h"

/* The lines that weft tune puts around an output, so that a kept one reads like a fresh one. */
#define OWN_LINE "# weft tune: "
#define OWN_PROBE "probe of "
#define OWN_TIMING "timing of "
#define OWN_HANG "hang: "
#define OWN_FAILURE "failure: "

/* Adds a run for each that the file holds, and at least one. Returns 0, or -1 having complained. */
int output_read(struct runs *runs, const char *path, bool was_named);

#endif
