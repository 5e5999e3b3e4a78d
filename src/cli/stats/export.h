/* A survey for programs, on standard output. */
#ifndef WEFT_CLI_STATS_EXPORT_H
#define WEFT_CLI_STATS_EXPORT_H

#include "cli/stats/survey.h"

void export_json(const struct survey *survey);

#endif
