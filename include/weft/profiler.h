/*
 * What weft reports to an NCCL profiler plugin that asks for ncclProfileNetPlugin events. The
 * descriptor's netPlugin.id is WEFT_PROFILER_ID, and its netPlugin.data points to the structure
 * below, as does that of the update which comes just before the event stops. See docs/stats.md.
 */
#ifndef WEFT_PROFILER_H
#define WEFT_PROFILER_H

#include <stdint.h>

/* "WF", and the structure's version. */
#define WEFT_PROFILER_ID (0x5746 << 16 | 1)

enum weft_profiler_type { WEFT_PROFILER_SEND = 1, WEFT_PROFILER_RECEIVE = 2 };

/* Valid, with its texts, only during the profiler's call. */
struct weft_profiler_event {
	uint8_t type;
	uint8_t has_failed; /* only in the update */
	int32_t tag;
	uint64_t size; /* at the start, of the buffer; in the update, of what was moved */
	const char *device;
	const char *peer; /* "HOST (rank RANK, process PID)", or without the rank */
};

#endif
