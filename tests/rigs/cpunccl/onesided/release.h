/*
 * NCCL's one-sided calls, in a form that is the same for every release. The gin_ functions do what
 * NCCL's device code does in proxy mode, and none of them waits.
 */
#ifndef RELEASE_H
#define RELEASE_H

#include <nccl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct window {
	char *memory; /* on the GPU */
	char *view;   /* the same bytes, as a kernel reaches them */
	size_t bytes;
	void *handle; /* NULL if NCCL has no windows on this communicator */
};

struct place {
	const struct window *window;
	size_t offset;
};

enum gin_kind { GIN_PUT, GIN_PUT_VALUE, GIN_GET, GIN_SIGNAL, GIN_FLUSH };

/* One descriptor. Only GIN_SIGNAL can have a VA signal, and a get or a flush has no signal. */
struct gin_operation {
	enum gin_kind kind;
	struct place from, to;
	size_t bytes;
	uint64_t value; /* of GIN_PUT_VALUE */
	bool counts;    /* adds 1 to the context's counter once the source may be reused */
	struct {
		uint64_t amount;   /* 0 for no signal, and 1 for an increment */
		int index;         /* of an indexed signal */
		struct place word; /* of a VA signal; no window otherwise */
		bool is_weak;
	} signal;
};

/* What the release that the program was built against can do. */
extern const struct release {
	bool has_values, has_va_signals, has_gets;
} release;

ncclResult_t window_register(ncclComm_t communicator, struct window *window);
ncclResult_t window_deregister(ncclComm_t communicator, struct window *window);

/* A device communicator. NCCL may give it more or fewer contexts than were asked for. */
struct gin;

ncclResult_t gin_create(ncclComm_t communicator, int contexts, int signals, struct gin **created);
ncclResult_t gin_destroy(ncclComm_t communicator, struct gin *gin);
/* For a device communicator that went with its aborted communicator. */
void gin_forget(struct gin *gin);
int gin_contexts(const struct gin *gin);
int gin_connections(const struct gin *gin);
uint32_t gin_depth(const struct gin *gin);

/* Returns false if the ring is full. */
bool gin_post(const struct gin *gin, int context, int peer, const struct gin_operation *operation);
/* How many of the latest operations are not known to be done. */
uint32_t gin_pending(const struct gin *gin, int context, int peer);
uint64_t gin_signal(const struct gin *gin, int context, int index);
void gin_reset_signal(const struct gin *gin, int context, int index);
uint64_t gin_take_counter(const struct gin *gin, int context); /* reads it, and resets it */

/* ncclPutSignal, or for 0 bytes ncclSignal. */
ncclResult_t host_put_signal(ncclComm_t communicator, int peer, struct place from, struct place to,
			     size_t bytes, cudaStream_t stream);
ncclResult_t host_wait_signal(ncclComm_t communicator, int peer, cudaStream_t stream);

#endif
