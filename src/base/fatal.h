/* Some NCCL releases drop a plugin's error and hang. Ending the process is the one sure signal. */
#ifndef WEFT_BASE_FATAL_H
#define WEFT_BASE_FATAL_H

#include <stdbool.h>

void fatal_set_exit(bool exits);

/* Follows the warning of an error that the job cannot get past. It may not return. */
__attribute__((cold)) void fatal_error(void);

#endif
