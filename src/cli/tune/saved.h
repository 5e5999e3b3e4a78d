/* Outputs that were saved earlier. */
#ifndef WEFT_CLI_TUNE_SAVED_H
#define WEFT_CLI_TUNE_SAVED_H

#include "cli/tune/run.h"

/* Reads a file, or every file in and below a folder. Returns 0, or -1 once it has complained. */
int saved_read(struct runs *runs, char *path);

#endif
