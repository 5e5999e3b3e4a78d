/*
 * Tells whether host memory was released while it was still registered, so that the cache does not
 * hand out a registration of the old pages for new ones. Memory that cannot be watched is
 * never intact.
 */
#ifndef WEFT_MEMORY_MONITOR_H
#define WEFT_MEMORY_MONITOR_H

#include <stddef.h>

#include "memory/release_events.h"

/* Zeroed, it watches nothing. */
struct watch {
	struct span_node node; /* in the monitor's set until the memory is released */
	unsigned int forks;    /* behind this process when the watch began */
	bool is_active, was_released;
};

/* Watches need a hold. The thread starts with the first watch, and ends with the last hold. */
void monitor_hold(void);
void monitor_release(void);

/* Call before registering, so that no release can fall between the two. False if it cannot watch.
 */
bool watch_begin(struct watch *watch, const void *start, size_t length);
void watch_end(struct watch *watch);
bool watch_is_intact(const struct watch *watch);

#endif
