/*
 * The kernel's reports that watched host memory was unmapped, moved or discarded.
 *
 * A thread inside munmap or free is blocked until its report has been read, perhaps while it holds
 * the allocator's lock. So the reader is a thread of its own that never allocates, frees, logs or
 * locks. It only writes to a fixed ring. The caller serialises all these functions. Spans
 * are whole pages.
 */
#ifndef WEFT_MEMORY_RELEASE_EVENTS_H
#define WEFT_MEMORY_RELEASE_EVENTS_H

#include <stdbool.h>

#include "memory/spans.h"

/* Returns 0 or a negative errno. */
int release_events_start(void);
void release_events_stop(void);

/* In a forked child, which has the descriptors but not the thread. */
void release_events_forget(void);

/* Fails for memory that the kernel cannot watch, such as a mapped file or device. */
bool release_events_subscribe(struct span span);
void release_events_unsubscribe(struct span span);

/* False if the page is no longer subscribed, or if a release has begun and is unreported. */
bool release_events_are_current(uintptr_t page);

/* Yields each release that has returned to its caller. After an overflow, one that spans all. */
bool release_events_next(struct span *span);

#endif
