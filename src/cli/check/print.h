#ifndef WEFT_CLI_CHECK_PRINT_H
#define WEFT_CLI_CHECK_PRINT_H

#include "cli/check/site.h"

/* How many hosts have answered, and how many rails have each grade, in sentences. */
const char *site_summary(const struct site *site);

void site_print_text(const struct site *site);
void site_print_json(const struct site *site);

#endif
