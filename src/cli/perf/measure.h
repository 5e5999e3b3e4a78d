/* What the two workers of a run do. The client leads and keeps the time; the server follows. */
#ifndef WEFT_CLI_PERF_MEASURE_H
#define WEFT_CLI_PERF_MEASURE_H

#include "cli/perf/options.h"

/* The client's findings in one run. */
struct outcome {
	char network[64];
	char device_name[64];
	int abi;
	enum registration registration;
	bool flush, copies_signals;
	struct sample {
		double latency_us;
		double messages_per_second;
	} samples[MAX_SIZES];
};

struct assignment {
	const struct perf_options *options;
	struct run run;
	struct outcome *outcome; /* in shared memory; the client's only */
	int number, count;       /* of the runs, for the client's progress line */
};

/* A work function, whose argument is an assignment. */
int measure(const struct worker *worker, const void *argument);

#endif
