/* The names of the counters and gauges, which JSON and Prometheus share. */
#ifndef WEFT_CLI_STATS_METRICS_H
#define WEFT_CLI_STATS_METRICS_H

#include <weft/stats.h>

struct metric {
	const char *name, *meaning;
};

extern const struct metric counter_metrics[WEFT_STATS_COUNTERS];
extern const struct metric gauge_metrics[WEFT_STATS_GAUGES];

#endif
