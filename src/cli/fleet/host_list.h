/* Lists of host names, and Slurm's short form of them: gpu[01-16,20],login. */
#ifndef WEFT_CLI_FLEET_HOST_LIST_H
#define WEFT_CLI_FLEET_HOST_LIST_H

#include <stddef.h>

#include "cli/fleet/words.h"

enum { HOST_LIST_MAX_HOSTS = 65536, HOST_LIST_MAX_NAME = 255 };

/* Zeros are an empty list. */
struct host_list {
	struct words names; /* in the order in which they were first added */
	void *index;        /* the same names, for tsearch() */
	size_t repeats;
};

/*
 * Adds the hosts of a text in that form, parted by commas or spaces. Returns 0, or -1 once it has
 * complained, beginning with `origin`.
 */
int host_list_add(struct host_list *list, const char *text, const char *origin);
void host_list_free(struct host_list *list);

/* The names in that form, sorted and without repeats, for `sbatch --exclude`. For free(). */
char *host_list_fold(const char *const *names, size_t count);

#endif
