/*
 * One way to call every table for one-sided operations, written apart from include/nccl/rma.h.
 * Outputs start as junk, and the case fails if one stays so. Results are the plugin's.
 */
#ifndef SUPPORT_RMA_H
#define SUPPORT_RMA_H

#include "support/buffer.h"

/* The numbers of Gin's and Rma's versions do not overlap. */
enum { GIN_11 = 11, GIN_12, GIN_13, RMA_14, RMA_15, RMA_17 = 17 };
enum { RMA_FORCE_SO = 1, RMA_NEVER_RESET = 2 };
enum { RMA_INCREMENT = 1, RMA_ADD };

/* One of a communicator's uses of a table. */
struct rma {
	void *const *table;
	int version;
	void *instance;
};

struct rma_group {
	struct rma rma;
	void *comm, *context;
	int rank, ranks;
};

struct rma_address {
	void *window;
	uint64_t offset;
};

struct rma_call {
	enum { RMA_CALL_PUT, RMA_CALL_GET, RMA_CALL_FLUSH } kind;
	int rank, queue;
	struct rma_address local, remote;
	size_t size;
	struct rma_address signal; /* a put has one if its window or `operation` is set */
	uint64_t value;
	int operation; /* default RMA_ADD */
	bool aggregate;
};

struct rma rma_load(int version);
struct rma rma_in_library(void *library, int version);
int rma_init(struct rma *rma, uint64_t communicator);
int rma_devices(const struct rma *rma, int *count);
int rma_finalize(const struct rma *rma);

/* Loads and initialises, which must succeed. */
struct rma rma_open(int version, uint64_t communicator);

/* Writes the properties of the net interface's v11 for Gin 11 and 12, and else of its v12. */
int rma_get_properties(const struct rma *rma, int device, void *properties);

/* What Rma 17 answers. */
bool rma_signal_flushes_all_puts(const struct rma_group *group);

int rma_listen(const struct rma *rma, int device, void *handle, void **listener);
int rma_close_listen(const struct rma *rma, void *listener);

/* Takes all but `comm` and `context` from the group. Only Rma 17 is shown `aborted`. */
int rma_connect(struct rma_group *group, void *handles[], void *listener,
		volatile uint32_t *aborted);
int rma_close(const struct rma_group *group);

/* NCCL makes neither call in Gin 11 and 12, where the group is the context. */
int rma_create_context(struct rma_group *group, int queues);
int rma_destroy_context(const struct rma_group *group);

/* GPU memory goes by a dma-buf, which is closed at once. */
int rma_register(const struct rma_group *group, const struct buffer *buffer, int flags,
		 void **window);

/* The same with the caller's dma-buf, or -1 for none. */
int rma_register_by(const struct rma_group *group, const struct buffer *buffer, int fd, int flags,
		    void **window);
int rma_deregister(const struct rma_group *group, void *window);

/* Only a flush may succeed without a request. */
int rma_post(const struct rma_group *group, const struct rma_call *call, void **request);
int rma_test(const struct rma_group *group, void *request, bool *done);
int rma_progress(const struct rma_group *group);

/* The answer of queryLastError. */
bool rma_has_error(const struct rma *rma, void *context);

#endif
