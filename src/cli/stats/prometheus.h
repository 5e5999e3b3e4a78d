/* A survey in Prometheus's text format. */
#ifndef WEFT_CLI_STATS_PROMETHEUS_H
#define WEFT_CLI_STATS_PROMETHEUS_H

#include <stdio.h>

#include "cli/stats/survey.h"

void prometheus_write(FILE *out, const struct survey *survey);

#endif
