/* Brackets what is counted: by the software EFA device, and by callgrind if it runs. */
#ifndef WEFT_BENCH_METER_H
#define WEFT_BENCH_METER_H

#include <stdbool.h>

#include "base/bounds.h"
#include "cli/json.h"

enum { METER_COUNTERS = 6 };

/* Of one end. */
struct reading {
	int64_t counters[METER_COUNTERS][MAX_RAILS];
	uint64_t nanoseconds; /* only where a phase times itself */
};

/*
 * Returns 0, or -1 once it has complained. Callgrind's caches start empty. To count the calling
 * thread alone, callgrind must have been started with --collect-atstart=no.
 */
int meter_start(struct reading *reading, bool this_thread_alone);

/* Callgrind writes a file, whose trigger is this name. */
void meter_stop(struct reading *reading, const char *name);

void meter_write(struct json *json, const char *key, const struct reading *reading);

#endif
