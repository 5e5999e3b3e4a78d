/* Counts of what a process holds. */
#ifndef SUPPORT_RESOURCES_H
#define SUPPORT_RESOURCES_H

#include <stdint.h>

enum resource {
	RESOURCE_DESCRIPTORS,
	RESOURCE_THREADS,
	RESOURCE_FABRIC_OBJECTS,
	RESOURCE_GPU_ALLOCATIONS,
	RESOURCE_PDS, /* from here on, counters of the software EFA device */
	RESOURCE_CQS,
	RESOURCE_QPS,
	RESOURCE_AHS,
	RESOURCE_MRS,
	RESOURCES
};

struct resources {
	int64_t count[RESOURCES];
};

/* Sets the mark. It does not touch the device, whose settings can thus still be changed. */
void resources_mark(void);
struct resources resources_since_mark(void);

/* Fails the case if more than `allowed` stays held. */
void resources_check(const struct resources *allowed);

/* The open descriptors whose link in /proc contains `text`. */
int resources_descriptors(const char *text);
int64_t resources_heap_bytes(void);

#endif
