#include "meter.h"

#include <dlfcn.h>

#include "cli/complain.h"

/* Without the header callgrind writes no files, and the scripts say what to install. */
#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_START_INSTRUMENTATION
#define CALLGRIND_STOP_INSTRUMENTATION
#define CALLGRIND_TOGGLE_COLLECT
#define CALLGRIND_DUMP_STATS_AT(name)
#endif

static const char *const names[METER_COUNTERS] = {
	"sends", "writes", "reads", "sq_doorbells", "rq_doorbells", "tx_bytes",
};

static int64_t (*read_counter)(int nic, const char *name);

int meter_start(struct reading *reading, bool this_thread_alone)
{
	read_counter = dlsym(RTLD_DEFAULT, "softefa_counter");
	if (!read_counter)
		return fail("there is no software EFA device: run this under softefa-run");
	for (int i = 0; i < METER_COUNTERS; i++) {
		for (int nic = 0; nic < MAX_RAILS; nic++)
			reading->counters[i][nic] = -read_counter(nic, names[i]);
	}
	CALLGRIND_START_INSTRUMENTATION;
	if (this_thread_alone) {
		CALLGRIND_TOGGLE_COLLECT;
	}
	return 0;
}

void meter_stop(struct reading *reading, const char *name)
{
	CALLGRIND_DUMP_STATS_AT(name);
	CALLGRIND_STOP_INSTRUMENTATION;
	for (int i = 0; i < METER_COUNTERS; i++) {
		for (int nic = 0; nic < MAX_RAILS; nic++)
			reading->counters[i][nic] += read_counter(nic, names[i]);
	}
}

void meter_write(struct json *json, const char *key, const struct reading *reading)
{
	json_begin_object(json, key);
	for (int i = 0; i < METER_COUNTERS; i++) {
		json_begin_array(json, names[i]);
		for (int nic = 0; nic < MAX_RAILS; nic++)
			json_integer(json, NULL, reading->counters[i][nic]);
		json_end_array(json);
	}
	json_integer(json, "nanoseconds", (int64_t)reading->nanoseconds);
	json_end_object(json);
}
