#include "cli/perf/gpu_reader.h"

#include <stdlib.h>

#include "gpu/gpu.h"
#include "memory/cpu_view.h"

struct gpu_reader {
	const uint64_t *words;
	struct gpu_mapping mapping;
};

static bool try_way(struct gpu_reader *reader, enum signal_way way, struct memory_range range,
		    uint64_t first_word)
{
	struct obstacle ignored;

	reader->words = (void *)gpu_mapping_open(&reader->mapping, way, range, &ignored);
	if (!reader->words)
		return false;
	if (gpu_reader_load(reader, 0) == first_word)
		return true;
	gpu_mapping_close(&reader->mapping);
	return false;
}

struct gpu_reader *gpu_reader_open(void *start, size_t length, uint64_t first_word)
{
	const struct memory_range range = { start, length, .gpu = GPU_ANY, .dmabuf = NO_DMABUF };
	struct gpu_reader *reader = malloc(sizeof(*reader));

	if (reader && (try_way(reader, SIGNALS_BY_DMABUF, range, first_word) ||
		       try_way(reader, SIGNALS_BY_GDRCOPY, range, first_word)))
		return reader;
	free(reader);
	return NULL;
}

void gpu_reader_close(struct gpu_reader *reader)
{
	gpu_mapping_close(&reader->mapping);
	free(reader);
}

uint64_t gpu_reader_load(const struct gpu_reader *reader, unsigned index)
{
	return cpu_view_load(reader->words + index);
}
