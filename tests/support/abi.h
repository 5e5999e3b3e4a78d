/*
 * NCCL's side of the plugin interface. Deliberately written apart from include/nccl/net.h, and in
 * another form, so that a mistake there does not cancel itself out.
 */
#ifndef SUPPORT_ABI_H
#define SUPPORT_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { OLDEST_VERSION = 6, NEWEST_VERSION = 12 };
enum {
	RESULT_SYSTEM = 2,
	RESULT_INVALID_ARGUMENT = 4,
	RESULT_INVALID_USAGE = 5,
	RESULT_REMOTE = 6,
	RESULT_IN_PROGRESS = 7,
};
enum { MEMORY_HOST = 0x1, MEMORY_GPU = 0x2, MEMORY_DMABUF = 0x4 };
enum { HANDLE_BYTES = 128, MAX_GROUP = 8, MAX_REQUESTS = 32, NO_TRAFFIC_CLASS = -1 };

typedef void abi_logger(int level, unsigned long flags, const char *file, int line,
			const char *format, ...);

/* An entry keeps its place in all versions. Older tables end earlier. */
struct abi_table {
	const char *name;
	union {
		int (*v6)(abi_logger *log);
		int (*v10)(abi_logger *log, void *profiler);
		int (*v11)(void **context, uint64_t id, int *config, abi_logger *log,
			   void *profiler);
	} init;
	int (*devices)(int *count);
	int (*get_properties)(int device, void *properties);
	union {
		int (*v6)(int device, void *handle, void **comm);
		int (*v11)(void *context, int device, void *handle, void **comm);
	} listen;
	union {
		int (*v6)(int device, void *handle, void **comm);
		int (*v7)(int device, void *handle, void **comm, void **offload);
		int (*v10)(int device, int *config, void *handle, void **comm, void **offload);
		int (*v11)(void *context, int device, void *handle, void **comm, void **offload);
	} connect;
	union {
		int (*v6)(void *listener, void **comm);
		int (*v7)(void *listener, void **comm, void **offload);
	} accept;
	union {
		int (*v6)(void *comm, void *data, int size, int type, void **mhandle);
		int (*v8)(void *comm, void *data, size_t size, int type, void **mhandle);
	} reg_mr;
	int (*reg_mr_dmabuf)(void *comm, void *data, size_t size, int type, uint64_t offset, int fd,
			     void **mhandle);
	int (*dereg_mr)(void *comm, void *mhandle);
	union {
		int (*v6)(void *comm, void *data, int size, int tag, void *mhandle, void **request);
		int (*v9)(void *comm, void *data, size_t size, int tag, void *mhandle,
			  void **request);
		int (*v10)(void *comm, void *data, size_t size, int tag, void *mhandle,
			   void *phandle, void **request);
	} isend;
	union {
		int (*v6)(void *comm, int count, void **data, int *sizes, int *tags,
			  void **mhandles, void **request);
		int (*v9)(void *comm, int count, void **data, size_t *sizes, int *tags,
			  void **mhandles, void **request);
		int (*v10)(void *comm, int count, void **data, size_t *sizes, int *tags,
			   void **mhandles, void **phandles, void **request);
	} irecv;
	int (*iflush)(void *comm, int count, void **data, int *sizes, void **mhandles,
		      void **request);
	int (*test)(void *request, int *done, int *sizes);
	int (*close_send)(void *comm);
	int (*close_recv)(void *comm);
	int (*close_listen)(void *listener);
	void *get_device_mr; /* from v7 */
	void *irecv_consumed;
	void *make_virtual_device;      /* from v9 */
	int (*finalize)(void *context); /* from v11 */
	void *set_net_attr;
};

#endif
