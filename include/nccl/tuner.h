/*
 * NCCL's tuner plugin interfaces, v2 to v6. NCCL does not install its own declarations.
 */
#ifndef WEFT_NCCL_TUNER_H
#define WEFT_NCCL_TUNER_H

#include <nccl/net.h>

enum nccl_collective {
	NCCL_BROADCAST,
	NCCL_REDUCE,
	NCCL_ALL_GATHER,
	NCCL_REDUCE_SCATTER,
	NCCL_ALL_REDUCE,
};

enum {
	NCCL_TREE,
	NCCL_RING,
	NCCL_COLLNET_DIRECT,
	NCCL_COLLNET_CHAIN,
	NCCL_NVLS,
	NCCL_NVLS_TREE,
	NCCL_PAT, /* from NCCL 2.23 */
};

enum { NCCL_LL, NCCL_LL128, NCCL_SIMPLE };

/* Used only by tuners that change NCCL's cost model. */
struct nccl_nvlink_domains;
struct nccl_tuner_constants;

#define NCCL_TUNER_INIT_V2 \
	const char *name;  \
	enum nccl_result (*init)(size_t ranks, size_t nodes, nccl_logger logger, void **context)

#define NCCL_TUNER_INIT_V5                                                            \
	const char *name;                                                             \
	enum nccl_result (*init)(void **context, uint64_t communicator, size_t ranks, \
				 size_t nodes, nccl_logger logger,                    \
				 struct nccl_nvlink_domains *domains,                 \
				 struct nccl_tuner_constants *constants)

/*
 * NCCL declares `costs` as float **, but passes a flat float[algorithms][protocols]. The lowest
 * cost wins, and a negative one marks a pair that cannot be used.
 */
#define NCCL_TUNER_CHOOSE_V4                                                                  \
	enum nccl_result (*get_coll_info)(                                                    \
		void *context, enum nccl_collective collective, size_t bytes, int operations, \
		float *costs, int algorithms, int protocols, int is_registered, int *channels)

struct nccl_tuner_v2 {
	NCCL_TUNER_INIT_V2;
	enum nccl_result (*get_coll_info)(void *context, enum nccl_collective collective,
					  size_t bytes, int has_collnet, int has_nvls,
					  int operations, int *algorithm, int *protocol,
					  int *channels);
	enum nccl_result (*finalize)(void *context);
};

struct nccl_tuner_v3 {
	NCCL_TUNER_INIT_V2;
	enum nccl_result (*get_coll_info)(void *context, enum nccl_collective collective,
					  size_t bytes, int operations, float *costs,
					  int algorithms, int protocols, int *channels);
	enum nccl_result (*finalize)(void *context);
};

struct nccl_tuner_v4 {
	NCCL_TUNER_INIT_V2;
	NCCL_TUNER_CHOOSE_V4;
	enum nccl_result (*finalize)(void *context);
};

struct nccl_tuner_v5 {
	NCCL_TUNER_INIT_V5;
	NCCL_TUNER_CHOOSE_V4;
	enum nccl_result (*finalize)(void *context);
};

struct nccl_tuner_v6 {
	NCCL_TUNER_INIT_V5;
	NCCL_TUNER_CHOOSE_V4;
	enum nccl_result (*finalize)(void *context);
	enum nccl_result (*get_chunk_size)(void *context, enum nccl_collective collective,
					   size_t bytes, int algorithm, int protocol, int channels,
					   size_t *chunk_size);
};

#endif
