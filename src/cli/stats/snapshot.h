/* Copies one segment, and trusts nothing in it. */
#ifndef WEFT_CLI_STATS_SNAPSHOT_H
#define WEFT_CLI_STATS_SNAPSHOT_H

#include "cli/stats/survey.h"

/* Sets the process's `stats`, for free(), and its counts; or else its `problem`. */
void snapshot_take(struct process *process, int fd);

/* Ends the text within its size, and replaces all that is not printable ASCII. */
void snapshot_clean_text(char *text, size_t size);

#endif
