/* NCCL's variables as they should be on each instance type, over EFA. */
#ifndef WEFT_PLATFORM_DEFAULTS_H
#define WEFT_PLATFORM_DEFAULTS_H

#include <stdbool.h>
#include <stddef.h>

enum { MAX_DEFAULTS = 8 };

struct platform {
	const char *instance_name;
	int nccl_version; /* as ncclGetVersion gives it; 0 if unknown */
	bool groups_nics; /* a GPU's NICs are one device */
};

/* Lists as "NAME=value" those that the environment lacks, and returns their number. */
size_t defaults_missing(const struct platform *platform, const char *assignments[MAX_DEFAULTS]);

/*
 * Before Linux 5.13 the efa provider aborts a process that forks, unless it is told to expect that
 * before libfabric starts. Returns that assignment, or NULL if it is needless or would do harm.
 */
const char *defaults_for_forks(const char *kernel_release);

#endif
