/* The bytes of a message: a function of its seed and of the position. */
#ifndef WEFT_CLI_PAYLOAD_H
#define WEFT_CLI_PAYLOAD_H

#include <stddef.h>
#include <stdint.h>

void payload_fill(unsigned char *data, size_t size, uint64_t seed);

/* Writes what differs from the payload in every byte, so that no missing byte can pass. */
void payload_poison(unsigned char *data, size_t size, uint64_t seed);

/* The position of the first byte that is not the payload's; size if there is none. */
size_t payload_first_difference(const unsigned char *data, size_t size, uint64_t seed);

#endif
