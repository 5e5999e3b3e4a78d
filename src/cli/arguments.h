/* The values of options. Calls return 0, or -1 once they have complained of `name`. */
#ifndef WEFT_CLI_ARGUMENTS_H
#define WEFT_CLI_ARGUMENTS_H

#include <stdint.h>

int take_number(const char *name, const char *text, uint64_t min, uint64_t max, uint64_t *value);
int take_int(const char *name, const char *text, int min, int max, int *value);

#endif
