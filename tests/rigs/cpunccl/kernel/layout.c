/* The releases whose kernels can be played. README.md says how to add one. */
#include "layout.h"

#include "../cuda/cpucuda.h"

#include <pthread.h>

static const struct layout layouts[] = {
	{ .release = 222,
	  .abort_flag = 48,
	  .channels = 56,
	  .ring_progress = 32,
	  .channel_bytes = 368,
	  .ring_position = 24,
	  .tree = 32,
	  .output = 8,
	  .split = 24,
	  .collective_bytes = 64,
	  .data_types = 10,
	  .gather_algorithms = 3,
	  .reversed_parts = true },
	{ .release = 226,
	  .abort_flag = 56,
	  .channels = 64,
	  .ring_progress = 40,
	  .channel_bytes = 368,
	  .ring_position = 24,
	  .tree = 32,
	  .output = 8,
	  .split = 56,
	  .collective_bytes = 96,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true,
	  .reversed_parts = true },
	{ .release = 227,
	  .abort_flag = 48,
	  .channels = 56,
	  .channel_bytes = 368,
	  .ring_position = 24,
	  .tree = 32,
	  .output = 8,
	  .split = 56,
	  .collective_bytes = 96,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true,
	  .reversed_parts = true },
	{ .release = 228,
	  .abort_flag = 48,
	  .channels = 56,
	  .channel_bytes = 368,
	  .ring_position = 24,
	  .tree = 32,
	  .output = 8,
	  .split = 56,
	  .collective_bytes = 96,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true },
	{ .release = 229,
	  .abort_flag = 48,
	  .channels = 56,
	  .channel_bytes = 368,
	  .ring_position = 32,
	  .tree = 40,
	  .output = 8,
	  .split = 56,
	  .collective_bytes = 96,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true,
	  .has_gather_v = true },
	{ .release = 230,
	  .abort_flag = 48,
	  .channels = 56,
	  .channel_bytes = 368,
	  .ring_position = 32,
	  .tree = 40,
	  .output = 24,
	  .split = 80,
	  .collective_bytes = 128,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true,
	  .has_gather_v = true },
	{ .release = 231,
	  .abort_flag = 48,
	  .channels = 56,
	  .wide_slots = true,
	  .channel_bytes = 368,
	  .ring_position = 32,
	  .tree = 40,
	  .output = 24,
	  .split = 80,
	  .collective_bytes = 128,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true,
	  .has_gather_v = true },
	{ .release = 232,
	  .abort_flag = 48,
	  .channels = 56,
	  .wide_slots = true,
	  .channel_bytes = 368,
	  .ring_position = 32,
	  .tree = 40,
	  .output = 8,
	  .split = 56,
	  .collective_bytes = 96,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true,
	  .has_gather_v = true },
	{ .release = 232,
	  .first_patch = 6,
	  .abort_flag = 48,
	  .channels = 56,
	  .wide_slots = true,
	  .channel_bytes = 400,
	  .ring_position = 32,
	  .tree = 40,
	  .output = 8,
	  .split = 56,
	  .collective_bytes = 96,
	  .data_types = 12,
	  .gather_algorithms = 4,
	  .has_zero_copy = true,
	  .has_gather_v = true },
};

static const struct layout *loaded;

static void choose(void)
{
	int (*get_version)(int *) = nccl_symbol("ncclGetVersion", NULL);
	int version;

	if (!get_version)
		die("a kernel was launched, but libnccl was not loaded when the program started");
	get_version(&version);
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].release == version / 100 && layouts[i].first_patch <= version % 100)
			loaded = &layouts[i];
	if (!loaded)
		die("the kernel layout of NCCL %d is not known; add it to kernel/layout.c",
		    version);
}

const struct layout *nccl_layout(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose);
	return loaded;
}
