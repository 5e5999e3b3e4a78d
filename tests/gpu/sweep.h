/* A checked and timed all-reduce of each size, by real NCCL, with one process to a rank. */
#ifndef TESTS_GPU_SWEEP_H
#define TESTS_GPU_SWEEP_H

#include <pthread.h>
#include <stddef.h>

#define SWEEP_MAX_RANKS 16
#define SWEEP_MIN_BYTES 8

/* ncclUniqueId. */
struct communicator_id {
	char bytes[128];
};

/* Lives in memory that all ranks share. */
struct sweep {
	int ranks;
	size_t max_bytes;
	pthread_barrier_t barrier;
	struct communicator_id id;
	_Atomic size_t wrong; /* values, over all ranks and sizes so far */
};

/* Rank 0 prints the table. Any error but a wrong value ends the process. */
void sweep_run_rank(struct sweep *sweep, int index);

#endif
