/*
 * The 64-bit words that signals add to. They start at 0. Calls return 0, or -1 once they have
 * complained.
 */
#ifndef WEFT_CLI_PERF_WORDS_H
#define WEFT_CLI_PERF_WORDS_H

#include "cli/perf/buffer.h"
#include "cli/perf/gpu_reader.h"

struct words {
	struct buffer buffer;
	struct gpu_reader *reader; /* NULL for host memory, and where the GPU's cannot be mapped */
};

int words_create(struct words *words, enum registration registration, unsigned count);
void words_destroy(struct words *words);

/* Whether each read takes a call to CUDA, and so some microseconds. */
bool words_are_copied(const struct words *words);

int words_read(const struct words *words, unsigned index, uint64_t *value);

#endif
