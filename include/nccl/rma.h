/*
 * NCCL's interfaces for one-sided operations in proxy mode: Gin v11 to v13, and Rma v14, v15 and
 * v17. NCCL does not install its own declarations. Versions that share a layout share a type,
 * named for the oldest of them.
 *
 * A group is what connect returns, a window is one collective registration, and a context is what
 * create_context returns: it stands for several numbered queues.
 */
#ifndef WEFT_NCCL_RMA_H
#define WEFT_NCCL_RMA_H

#include <stdbool.h>

#include "nccl/net.h"

/* The device_type in the properties of these tables. */
enum { NCCL_DEVICE_GIN_PROXY = 2 };

/* Flags of a registration. */
enum {
	NCCL_MR_FORCE_SO = 0x1,           /* no relaxed ordering */
	NCCL_MR_SIGNAL_NEVER_RESET = 0x2, /* its words start at 0, and only signals change them */
};

/* What a signal does to its word. INC adds 1, whatever the value. */
enum { NCCL_SIGNAL_INC = 0x1, NCCL_SIGNAL_ADD = 0x2 };

/* Flags of an operation, from Rma v15. */
enum { NCCL_RMA_AGGREGATE = 0x1 /* another operation follows at once */ };

/* In each of these, the traffic class is negative if the user chose none: -1 or INT_MIN. */

struct nccl_gin_config_v13 {
	int signals;
	int counters;
	int queues;
	int queue_depth;
	int traffic_class;
};

struct nccl_rma_config_v14 {
	int queues;
	int traffic_class;
	int rank_stride; /* a hint of who will be addressed */
};

struct nccl_rma_config_v17 {
	int queues;
	int traffic_class;
	int *peers; /* a hint of who will be addressed */
	int peer_count;
};

struct nccl_rma_properties_v16 {
	/* If true, NCCL's barriers take any signal to cover the puts of every other peer too. */
	bool signal_flushes_all_puts;
};

/* Runs of parameters. */

#define NCCL_RMA_PUT                                                                             \
	uint64_t source_offset, void *source, size_t size, uint64_t target_offset, void *target, \
		uint32_t rank

#define NCCL_RMA_SIGNAL uint64_t signal_offset, void *signal, uint64_t value, uint32_t op

#define NCCL_RMA_GET                                                                           \
	uint64_t remote_offset, void *remote, size_t size, uint64_t local_offset, void *local, \
		uint32_t rank

/* Runs of table entries, each named for the version that introduced its form. */

#define NCCL_RMA_INIT                                                                    \
	const char *name;                                                                \
	enum nccl_result (*init)(void **instance, uint64_t comm_id, nccl_logger logger); \
	enum nccl_result (*devices)(int *count)

#define NCCL_RMA_LISTEN(properties_type)                                                    \
	enum nccl_result (*get_properties)(int device, struct properties_type *properties); \
	enum nccl_result (*listen)(void *instance, int device, void *handle, void **listen_comm)

/* It blocks. For the host calls, NCCL passes the net table's context as the instance. */
#define NCCL_RMA_CONNECT_V11                                                              \
	enum nccl_result (*connect)(void *instance, void *handles[], int ranks, int rank, \
				    void *listen_comm, void **group)

#define NCCL_RMA_MEMORY_V11                                                                   \
	enum nccl_result (*reg_mr_sym)(void *group, void *data, size_t size, int type,        \
				       uint64_t flags, void **window, void **device_window);  \
	enum nccl_result (*reg_mr_sym_dmabuf)(void *group, void *data, size_t size, int type, \
					      uint64_t offset, int fd, uint64_t flags,        \
					      void **window, void **device_window);           \
	enum nccl_result (*dereg_mr_sym)(void *group, void *window)

#define NCCL_RMA_MEMORY_V14                                                                   \
	enum nccl_result (*reg_mr_sym)(void *group, void *data, size_t size, int type,        \
				       uint64_t flags, void **window);                        \
	enum nccl_result (*reg_mr_sym_dmabuf)(void *group, void *data, size_t size, int type, \
					      uint64_t offset, int fd, uint64_t flags,        \
					      void **window);                                 \
	enum nccl_result (*dereg_mr_sym)(void *group, void *window)

#define NCCL_RMA_CLOSE                                      \
	enum nccl_result (*destroy_context)(void *context); \
	enum nccl_result (*close_group)(void *group);       \
	enum nccl_result (*close_listen)(void *listen_comm)

#define NCCL_RMA_PUT_V13 \
	enum nccl_result (*iput)(void *context, int queue, NCCL_RMA_PUT, void **request)

#define NCCL_RMA_FLUSH                                                                    \
	enum nccl_result (*iflush)(void *context, int queue, void *window, uint32_t rank, \
				   void **request)

#define NCCL_RMA_GET_V13                                                                  \
	enum nccl_result (*iget)(void *context, int queue, NCCL_RMA_GET, void **request); \
	NCCL_RMA_FLUSH

#define NCCL_RMA_POST_V15                                                                        \
	enum nccl_result (*iput)(void *context, int queue, NCCL_RMA_PUT, uint32_t flags,         \
				 void **request);                                                \
	enum nccl_result (*iput_signal)(void *context, int queue, NCCL_RMA_PUT, NCCL_RMA_SIGNAL, \
					bool strong, uint32_t flags, void **request);            \
	enum nccl_result (*iget)(void *context, int queue, NCCL_RMA_GET, uint32_t flags,         \
				 void **request);                                                \
	NCCL_RMA_FLUSH

/*
 * Gin v11 and v12 pass progress the group. NCCL 2.30.3 and 2.30.4 pass query_last_error a pointer
 * of their own, and not the plugin's context.
 */
#define NCCL_RMA_FINISH                                                    \
	enum nccl_result (*test)(void *group, void *request, int *done);   \
	enum nccl_result (*progress)(void *context);                       \
	enum nccl_result (*query_last_error)(void *context, bool *failed); \
	enum nccl_result (*finalize)(void *instance)

/* In proxy mode, v11 and v12 call neither create_context nor destroy_context. */
struct nccl_gin_v11 {
	NCCL_RMA_INIT;
	NCCL_RMA_LISTEN(nccl_properties_v11);
	NCCL_RMA_CONNECT_V11;
	enum nccl_result (*create_context)(void *group, int signals, int counters, void **context,
					   struct nccl_device_handle **offload);
	NCCL_RMA_MEMORY_V11;
	NCCL_RMA_CLOSE;
	enum nccl_result (*iput)(void *group, NCCL_RMA_PUT, void **request);
	enum nccl_result (*iput_signal)(void *group, NCCL_RMA_PUT, NCCL_RMA_SIGNAL, void **request);
	NCCL_RMA_FINISH;
};

struct nccl_gin_v12 {
	NCCL_RMA_INIT;
	NCCL_RMA_LISTEN(nccl_properties_v11);
	enum nccl_result (*connect)(void *instance, void *handles[], int ranks, int rank,
				    int queues, int queue_depth, void *listen_comm, void **group);
	enum nccl_result (*create_context)(void *group, int signals, int counters, int queues,
					   void **context, struct nccl_device_handle **offload);
	NCCL_RMA_MEMORY_V11;
	NCCL_RMA_CLOSE;
	enum nccl_result (*iput)(void *group, NCCL_RMA_PUT, int queue, void **request);
	enum nccl_result (*iput_signal)(void *group, NCCL_RMA_PUT, NCCL_RMA_SIGNAL, int queue,
					void **request);
	NCCL_RMA_FINISH;
};

struct nccl_gin_v13 {
	NCCL_RMA_INIT;
	NCCL_RMA_LISTEN(nccl_properties_v12);
	NCCL_RMA_CONNECT_V11;
	/* offload may be NULL. */
	enum nccl_result (*create_context)(void *group, struct nccl_gin_config_v13 *config,
					   void **context, struct nccl_device_handle **offload);
	NCCL_RMA_MEMORY_V11;
	NCCL_RMA_CLOSE;
	NCCL_RMA_PUT_V13;
	enum nccl_result (*iput_signal)(void *context, int queue, NCCL_RMA_PUT, NCCL_RMA_SIGNAL,
					void **request);
	NCCL_RMA_GET_V13;
	NCCL_RMA_FINISH;
};

struct nccl_rma_v14 {
	NCCL_RMA_INIT;
	NCCL_RMA_LISTEN(nccl_properties_v12);
	NCCL_RMA_CONNECT_V11;
	enum nccl_result (*create_context)(void *group, struct nccl_rma_config_v14 *config,
					   void **context);
	NCCL_RMA_MEMORY_V14;
	NCCL_RMA_CLOSE;
	NCCL_RMA_PUT_V13;
	enum nccl_result (*iput_signal)(void *context, int queue, NCCL_RMA_PUT, NCCL_RMA_SIGNAL,
					bool strong, void **request);
	NCCL_RMA_GET_V13;
	NCCL_RMA_FINISH;
};

struct nccl_rma_v15 {
	NCCL_RMA_INIT;
	NCCL_RMA_LISTEN(nccl_properties_v12);
	NCCL_RMA_CONNECT_V11;
	enum nccl_result (*create_context)(void *group, struct nccl_rma_config_v14 *config,
					   void **context);
	NCCL_RMA_MEMORY_V14;
	NCCL_RMA_CLOSE;
	NCCL_RMA_POST_V15;
	NCCL_RMA_FINISH;
};

struct nccl_rma_v17 {
	NCCL_RMA_INIT;
	enum nccl_result (*get_rma_properties)(void *group,
					       struct nccl_rma_properties_v16 *properties);
	NCCL_RMA_LISTEN(nccl_properties_v12);
	enum nccl_result (*connect)(void *instance, void *handles[], int ranks, int rank,
				    void *listen_comm, void **group, volatile uint32_t *aborted);
	enum nccl_result (*create_context)(void *group, struct nccl_rma_config_v17 *config,
					   void **context);
	NCCL_RMA_MEMORY_V14;
	NCCL_RMA_CLOSE;
	NCCL_RMA_POST_V15;
	NCCL_RMA_FINISH;
};

#endif
