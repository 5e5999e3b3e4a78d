/* GDRCopy, opened at run time: maps GPU memory for the CPU. Any thread may call these. */
#ifndef WEFT_GPU_GDRCOPY_H
#define WEFT_GPU_GDRCOPY_H

#include <stdbool.h>
#include <stddef.h>

/* The library stays open from the first hold to the last release. Returns NULL, or the reason. */
const char *gdrcopy_hold(void);
void gdrcopy_release(void);

/* Of whole GPU pages. */
struct gdrcopy_mapping {
	struct gdrcopy_pin {
		unsigned long handle;
	} pin;
	void *start;
	size_t length;
};

/*
 * Needs a hold until the mapping is closed. Sets *bytes to where the CPU finds the address.
 * Returns 0, or an errno; GDRCopy may also give one of CUDA's numbers.
 */
int gdrcopy_map(struct gdrcopy_mapping *mapping, const void *address, size_t length, bool over_pcie,
		char **bytes);
void gdrcopy_unmap(const struct gdrcopy_mapping *mapping);

#endif
