/* Lists of host names, and Slurm's short form of them: gpu[01-16,20],login. */
#ifndef WEFT_CLI_FLEET_HOST_LIST_H
#define WEFT_CLI_FLEET_HOST_LIST_H

#include <stddef.h>

/* The names in that form, sorted and without repeats, as `sbatch --exclude` takes it. For free().
 */
char *host_list_fold(const char *const *names, size_t count);

#endif
