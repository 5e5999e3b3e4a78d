/* The tuner's declarations against the offsets and numbers that NCCL compiles to. */
#include <assert.h>

#include "nccl/tuner.h"

#define TABLE(type, size)                                                                  \
	static_assert(sizeof(struct type) == (size) && offsetof(struct type, name) == 0 && \
			      offsetof(struct type, init) == 8 &&                          \
			      offsetof(struct type, get_coll_info) == 16 &&                \
			      offsetof(struct type, finalize) == 24,                       \
		      #type)

TABLE(nccl_tuner_v2, 32);
TABLE(nccl_tuner_v3, 32);
TABLE(nccl_tuner_v4, 32);
TABLE(nccl_tuner_v5, 32);
TABLE(nccl_tuner_v6, 40);
static_assert(offsetof(struct nccl_tuner_v6, get_chunk_size) == 32, "get_chunk_size");

static_assert(sizeof(enum nccl_collective) == 4 && NCCL_ALL_GATHER == 2 && NCCL_ALL_REDUCE == 4,
	      "collectives");
static_assert(NCCL_RING == 1 && NCCL_NVLS == 4 && NCCL_PAT == 6, "algorithms");
static_assert(NCCL_LL128 == 1 && NCCL_SIMPLE == 2, "protocols");
