/* Copies warnings to standard error, for a job whose NCCL would show none of them. */
#ifndef WEFT_BASE_ECHO_H
#define WEFT_BASE_ECHO_H

#include <stdint.h>

#include "base/clock.h"

/* One place in the code may print this many lines at once, and then one in each interval. */
enum { ECHO_BURST = 4 };
#define ECHO_INTERVAL (60 * SECOND)

/* The same text is news again once it has not come for this long. */
#define ECHO_MEMORY (600 * SECOND)

/* Prints the warning unless it is a repeat, or its place in the code has said enough for now. */
void echo_warning(const char *file, int line, const char *text, uint64_t now);

/* Prints one line in any case, with the host and the process. */
void echo_line(const char *text, const char *more);

#endif
