#ifndef WEFT_CLI_CHECK_ODD_H
#define WEFT_CLI_CHECK_ODD_H

#include "cli/check/site.h"

/* Remarks on each host whose version or setting is not the commonest one. */
void odd_find(struct site *site);

#endif
