#ifndef WEFT_BASE_ENVIRONMENT_H
#define WEFT_BASE_ENVIRONMENT_H

#include <stdbool.h>

/*
 * Adds "NAME=value", which must last for ever, in place of any other value of NAME. Unlike setenv,
 * this is safe while other threads call getenv. False without memory.
 */
bool environment_publish(const char *assignment);

#endif
