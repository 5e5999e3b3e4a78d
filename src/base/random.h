#ifndef WEFT_BASE_RANDOM_H
#define WEFT_BASE_RANDOM_H

#include <stdint.h>

/* For names that a stranger must not guess. A system call: not for the data path. */
uint64_t random_bits(void);

#endif
