#ifndef WEFT_CLI_PERF_REPORT_H
#define WEFT_CLI_PERF_REPORT_H

#include "cli/perf/measure.h"

/* The outcomes are in the order of the runs: each plugin in turn, as often as was asked. */
void report_print(const struct perf_options *options, const struct outcome *outcomes);

#endif
