/* Hands NCCL the host's generated topology, in a file that exists only in memory. */
#ifndef WEFT_NCCL_TOPOLOGY_FILE_H
#define WEFT_NCCL_TOPOLOGY_FILE_H

#include "host/host.h"

/*
 * "NCCL_TOPO_FILE=...", which lasts for the process, or NULL if the variable is to be left alone.
 * A file of the user's own has been allowed for, so the result replaces whatever value is set:
 * that cannot be read, or is an ancestor's generated one. Any thread may call this, repeatedly.
 */
const char *topology_file_assignment(const struct host *host);

#endif
