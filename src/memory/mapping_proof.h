/* A mapping that succeeds need not be of the GPU's memory, and signals through it would be lost. */
#ifndef WEFT_MEMORY_MAPPING_PROOF_H
#define WEFT_MEMORY_MAPPING_PROOF_H

#include "memory/gpu_mapping.h"
#include "memory/region.h"

/*
 * Maps a small allocation of its own in that way, stores random words through the mapping, and has
 * a NIC read them back. It waits for no kernel, and nothing of it remains. The rails are acquired,
 * and only one thread of the process calls at a time.
 */
bool mapping_is_proven(struct region_cache *cache, enum signal_way way,
		       const struct gpu_scope *scope, struct obstacle *obstacle);

#endif
