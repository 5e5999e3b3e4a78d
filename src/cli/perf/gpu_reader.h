/* Reads words of GPU memory through a mapping, which is much faster than a copy. */
#ifndef WEFT_CLI_PERF_GPU_READER_H
#define WEFT_CLI_PERF_GPU_READER_H

#include <stddef.h>
#include <stdint.h>

struct gpu_reader;

/*
 * A mapping that succeeds need not be of the GPU's memory, so it must show the word that the
 * caller has put at the start. NULL if none does.
 */
struct gpu_reader *gpu_reader_open(void *start, size_t length, uint64_t first_word);
void gpu_reader_close(struct gpu_reader *reader);

uint64_t gpu_reader_load(const struct gpu_reader *reader, unsigned index);

#endif
