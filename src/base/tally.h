#ifndef WEFT_BASE_TALLY_H
#define WEFT_BASE_TALLY_H

#include <stdint.h>

/* Traffic in one direction. Its owner's lock guards it. */
struct tally {
	uint64_t bytes, messages;
};

static inline void tally_add(struct tally *tally, uint64_t bytes)
{
	tally->bytes += bytes;
	tally->messages++;
}

static inline void tally_take_back(struct tally *tally, uint64_t bytes)
{
	tally->bytes -= bytes;
	tally->messages--;
}

#endif
