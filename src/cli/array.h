#ifndef WEFT_CLI_ARRAY_H
#define WEFT_CLI_ARRAY_H

#include <stdlib.h>
#include <string.h>

#include "cli/complain.h"

/* The room of such an array is its count, rounded up to a power of two. */
static inline void *array_grow(void *array, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		array = must(reallocarray(array, count ? 2 * count : 1, size));
	memset((char *)array + count * size, 0, size);
	return array;
}

/* Adds an element of zeros, and gives its address. Earlier addresses are then no longer valid. */
#define APPEND(array, count) \
	((array) = array_grow((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])

/* -1, 0 or 1, for qsort. */
#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))

#endif
