#ifndef WEFT_CLI_CHECK_BLAME_H
#define WEFT_CLI_CHECK_BLAME_H

#include "cli/check/site.h"

/* After the last round: remarks on silent hosts, and on what the pairs have shown. */
void blame_assign(struct site *site);

#endif
