#include "cli/perf/words.h"

#include <stdatomic.h>
#include <string.h>

#include "base/random.h"

int words_create(struct words *words, enum registration registration, unsigned count)
{
	struct buffer *buffer = &words->buffer;
	size_t size = count * sizeof(uint64_t);
	uint64_t mark = random_bits();

	*words = (struct words){ 0 };
	if (buffer_create(buffer, registration, 1, size))
		return -1;
	if (registration == REGISTRATION_HOST)
		return 0;
	if (buffer_copy(buffer->region.data, &mark, sizeof(mark)))
		return -1;
	words->reader = gpu_reader_open(buffer->region.data, buffer->region.size, mark);
	memset(buffer->staging, 0, size);
	return buffer_copy(buffer->region.data, buffer->staging, size);
}

void words_destroy(struct words *words)
{
	if (words->reader)
		gpu_reader_close(words->reader);
	buffer_destroy(&words->buffer);
}

bool words_are_copied(const struct words *words)
{
	return words->buffer.registration != REGISTRATION_HOST && !words->reader;
}

int words_read(const struct words *words, unsigned index, uint64_t *value)
{
	_Atomic uint64_t *word = (_Atomic uint64_t *)words->buffer.region.data + index;

	if (words_are_copied(words))
		return buffer_copy(value, word, sizeof(*value));
	*value = words->reader ? gpu_reader_load(words->reader, index) : atomic_load(word);
	return 0;
}
