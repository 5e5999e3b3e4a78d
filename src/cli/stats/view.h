/* A survey for people. */
#ifndef WEFT_CLI_STATS_VIEW_H
#define WEFT_CLI_STATS_VIEW_H

#include <stdio.h>

#include "cli/stats/survey.h"

/* Rates are over the time since the earlier survey. */
void view_print(FILE *out, const struct survey *survey, const struct survey *earlier);

#endif
