/* Reads saved reports. A file that is none becomes a node with a problem. */
#ifndef WEFT_CLI_WHY_FOLDER_H
#define WEFT_CLI_WHY_FOLDER_H

#include "cli/why/cluster.h"

/* Returns 0, or -1 once it has complained. */
int folder_read(struct cluster *cluster, const char *path);

#endif
