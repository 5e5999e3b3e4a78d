/* Maps GPU memory for the CPU in one given way, without asking whether that can be trusted. */
#ifndef WEFT_MEMORY_GPU_MAPPING_H
#define WEFT_MEMORY_GPU_MAPPING_H

#include <sys/uio.h>

#include "base/settings.h"
#include "fabric/registration.h"
#include "gpu/gdrcopy.h"

struct gpu_mapping {
	enum signal_way way;
	union {
		struct iovec of_dmabuf;
		struct gdrcopy_mapping of_gdrcopy;
	};
};

/* Why something does not work, as the end of a sentence. */
struct obstacle {
	char text[160];
};

/* Fills it in, and returns false. */
__attribute__((format(printf, 2, 3))) bool obstacle_set(struct obstacle *obstacle,
							const char *format, ...);

/*
 * The way is SIGNALS_BY_DMABUF or SIGNALS_BY_GDRCOPY. Returns where the CPU finds the range's first
 * byte, or NULL. The range's dma-buf is neither kept nor closed. The thread needs no CUDA context.
 */
char *gpu_mapping_open(struct gpu_mapping *mapping, enum signal_way way, struct memory_range range,
		       struct obstacle *obstacle);
void gpu_mapping_close(const struct gpu_mapping *mapping);

#endif
