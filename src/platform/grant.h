/* Whether this job was given a NIC. A container sees all of the host's in sysfs, granted or not. */
#ifndef WEFT_PLATFORM_GRANT_H
#define WEFT_PLATFORM_GRANT_H

#include <errno.h>
#include <stdbool.h>

struct grant {
	const char *provider; /* "efa" or "cxi"; NULL if the job has neither */
	char node[64];        /* the first such device, under /dev */
	int error;            /* why this user may not open it; 0 if nothing stands in the way */
	bool is_withheld;     /* the host has such a device, which this job was not given */
};

/* Containers withhold a device by leaving its node out, schedulers by a cgroup. */
static inline bool grant_is_withheld(int access_error)
{
	return access_error == ENOENT || access_error == EPERM;
}

/* Leaves out a provider that FI_PROVIDER excludes. */
struct grant grant_find(void);

/* Whether FI_PROVIDER asks for efa or cxi. */
bool grant_is_asked_for(void);

#endif
