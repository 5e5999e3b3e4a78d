/* The report as one HTML page, which has no script and loads nothing. */
#ifndef WEFT_CLI_CHECK_PAGE_H
#define WEFT_CLI_CHECK_PAGE_H

#include <stdio.h>

#include "cli/check/site.h"

void page_write(FILE *out, const struct site *site);

#endif
