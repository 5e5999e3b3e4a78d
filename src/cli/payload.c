#include "cli/payload.h"

#include <endian.h>
#include <string.h>

enum { WORD = sizeof(uint64_t) };

/* Neither a shifted nor a repeated piece of a payload, nor one of another seed, matches it. */
static uint64_t word_at(uint64_t seed, size_t position)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t word = ((seed + 1) * golden_ratio + position) * golden_ratio;

	return htole64(word ^ word >> 29);
}

static void write_words(unsigned char *data, size_t size, uint64_t seed, uint64_t mask)
{
	size_t at = 0;
	uint64_t word;

	for (; at + WORD <= size; at += WORD) {
		word = word_at(seed, at) ^ mask;
		memcpy(data + at, &word, WORD);
	}
	word = word_at(seed, at) ^ mask;
	memcpy(data + at, &word, size - at);
}

void payload_fill(unsigned char *data, size_t size, uint64_t seed)
{
	write_words(data, size, seed, 0);
}

void payload_poison(unsigned char *data, size_t size, uint64_t seed)
{
	write_words(data, size, seed, UINT64_MAX);
}

size_t payload_first_difference(const unsigned char *data, size_t size, uint64_t seed)
{
	unsigned char bytes[WORD];
	size_t at = 0;

	for (;; at += WORD) {
		uint64_t word = word_at(seed, at);

		memcpy(bytes, &word, WORD);
		if (at + WORD > size || memcmp(data + at, bytes, WORD) != 0)
			break;
	}
	while (at < size && data[at] == bytes[at % WORD])
		at++;
	return at;
}
