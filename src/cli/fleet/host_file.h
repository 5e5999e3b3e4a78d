/* Files with a host on each line, as people write them for pdsh, Open MPI and MPICH. */
#ifndef WEFT_CLI_FLEET_HOST_FILE_H
#define WEFT_CLI_FLEET_HOST_FILE_H

#include "cli/fleet/host_list.h"

/* Adds the file's hosts. Returns 0, or -1 once it has complained. */
int host_file_read(struct host_list *list, const char *path);

#endif
