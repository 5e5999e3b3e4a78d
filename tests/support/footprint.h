/* The memory that a process holds, measured in the ways that a leak could show. */
#ifndef SUPPORT_FOOTPRINT_H
#define SUPPORT_FOOTPRINT_H

#include <stdint.h>

/* In bytes. Under a sanitizer, which keeps freed memory, only the first is counted. */
struct footprint {
	int64_t heap;
	int64_t mapped;   /* outside the heap; private and writable, touched or not */
	int64_t resident; /* anonymous pages */
};

struct footprint footprint_now(void);

#endif
