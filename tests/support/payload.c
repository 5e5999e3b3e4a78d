#include "support/payload.h"

#include <string.h>

#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

enum { CHUNK_WORDS = 2048, CHUNK = CHUNK_WORDS * sizeof(uint64_t), POISON = 0xdb };

static size_t clamp(size_t end, size_t offset)
{
	if (end <= offset)
		return 0;
	return end - offset < CHUNK ? end - offset : CHUNK;
}

/* The chunk at `offset` of a slice that holds `payload_size` bytes of payload, then poison. */
static void compose(uint64_t *chunk, size_t offset, size_t length, size_t payload_size,
		    uint64_t seed)
{
	size_t payload = clamp(payload_size, offset);
	uint64_t word = random_hash(random_hash(seed) + offset);

	for (size_t i = 0; i * sizeof(word) < payload; i++, word += 0x9e3779b97f4a7c15)
		chunk[i] = word;
	memset((char *)chunk + payload, POISON, length - payload);
}

static void copy(int memory, void *to, const void *from, size_t size)
{
	if (memory == MEMORY_GPU)
		gpu_memcpy(to, from, size);
	else
		memcpy(to, from, size);
}

static void fill(struct slice slice, size_t payload_size, uint64_t seed)
{
	uint64_t chunk[CHUNK_WORDS];

	for (size_t offset = 0; offset < slice.size; offset += CHUNK) {
		size_t length = clamp(slice.size, offset);

		compose(chunk, offset, length, payload_size, seed);
		copy(slice.memory, slice.data + offset, chunk, length);
	}
}

void payload_write(struct slice slice, uint64_t seed)
{
	fill(slice, slice.size, seed);
}

void payload_poison(struct slice slice)
{
	fill(slice, 0, 0);
}

static _Noreturn void report(const unsigned char *found, const unsigned char *expected,
			     size_t offset, size_t payload_size)
{
	for (; *found == *expected; found++, expected++)
		offset++;
	FAIL("byte %zu is 0x%02x, not 0x%02x, with a payload of %zu bytes (0x%02x is poison)",
	     offset, *found, *expected, payload_size, POISON);
}

void payload_check(struct slice slice, size_t size, uint64_t seed)
{
	uint64_t expected[CHUNK_WORDS], found[CHUNK_WORDS];

	CHECK_INT(size, <=, slice.size);
	for (size_t offset = 0; offset < slice.size; offset += CHUNK) {
		size_t length = clamp(slice.size, offset);

		compose(expected, offset, length, size, seed);
		copy(slice.memory, found, slice.data + offset, length);
		if (memcmp(found, expected, length) != 0)
			report((unsigned char *)found, (unsigned char *)expected, offset, size);
	}
}

void payload_check_poison(struct slice slice)
{
	payload_check(slice, 0, 0);
}
