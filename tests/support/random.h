/* Seeded pseudo-random numbers. */
#ifndef SUPPORT_RANDOM_H
#define SUPPORT_RANDOM_H

#include <stdint.h>

/* Equal inputs give equal results, so two processes can agree without talking. */
static inline uint64_t random_hash(uint64_t value)
{
	value = (value + 1) * 0x9e3779b97f4a7c15;
	value = (value ^ value >> 31) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	*state = random_hash(*state);
	return *state % limit;
}

#endif
