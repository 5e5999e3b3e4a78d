#ifndef WEFT_CLI_ADDRESSES_H
#define WEFT_CLI_ADDRESSES_H

#include "cli/json.h"

/* Adds the array "addresses": this host's IP addresses, as numbers. */
void addresses_write(struct json *json);

#endif
