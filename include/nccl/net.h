/*
 * NCCL's network plugin interfaces, v6 to v12. NCCL does not install its own declarations.
 * Versions that share a layout share a type, named for the oldest of them.
 */
#ifndef WEFT_NCCL_NET_H
#define WEFT_NCCL_NET_H

#include <stddef.h>
#include <stdint.h>

enum nccl_result {
	NCCL_SUCCESS = 0,
	NCCL_UNHANDLED_CUDA_ERROR = 1,
	NCCL_SYSTEM_ERROR = 2,
	NCCL_INTERNAL_ERROR = 3,
	NCCL_INVALID_ARGUMENT = 4,
	NCCL_INVALID_USAGE = 5,
	NCCL_REMOTE_ERROR = 6,
};

enum { NCCL_LOG_WARN = 2, NCCL_LOG_INFO = 3 };
enum { NCCL_SUBSYSTEM_INIT = 0x1, NCCL_SUBSYSTEM_NET = 0x10 };
#define NCCL_SUBSYSTEM_ALL (~0ul)

enum { NCCL_PTR_HOST = 0x1, NCCL_PTR_CUDA = 0x2, NCCL_PTR_DMABUF = 0x4 };
enum { NCCL_HANDLE_SIZE = 128, NCCL_MAX_REQUESTS = 32 };
enum { NCCL_DEVICE_HOST = 0, NCCL_UNDEFINED = -1 };

typedef void (*nccl_logger)(int level, unsigned long subsystems, const char *file, int line,
			    const char *format, ...);
/* NCCL 2.26 takes every type but the first for a stop. */
enum { NCCL_PROFILER_START = 0, NCCL_PROFILER_UPDATE_AND_STOP = 3 };
typedef enum nccl_result (*nccl_profiler)(void **event, int type, void *parent, int64_t plugin_id,
					  void *data);

struct nccl_comm_config {
	int traffic_class; /* NCCL_UNDEFINED if the user chose none */
};

/* Used only by plugins that offload to the GPU, fuse NICs or take hints. */
struct nccl_device_handle;
struct nccl_net_attr;

struct nccl_members_v9 {
	int count;
	int devices[4];
};

struct nccl_members_v12 {
	int count;
	int devices[8];
};

#define NCCL_PROPERTIES_IDENTITY \
	const char *name;        \
	const char *pci_path;    \
	uint64_t guid;           \
	int ptr_support

#define NCCL_PROPERTIES_LINK              \
	int speed; /* Mbit/s */           \
	int port;                         \
	float latency; /* microseconds */ \
	int max_comms;                    \
	int max_recvs

#define NCCL_PROPERTIES_OFFLOAD \
	int device_type;        \
	int device_version

struct nccl_properties_v6 {
	NCCL_PROPERTIES_IDENTITY;
	NCCL_PROPERTIES_LINK;
};

struct nccl_properties_v7 {
	NCCL_PROPERTIES_IDENTITY;
	NCCL_PROPERTIES_LINK;
	NCCL_PROPERTIES_OFFLOAD;
};

struct nccl_properties_v8 {
	NCCL_PROPERTIES_IDENTITY;
	int reg_is_global;
	NCCL_PROPERTIES_LINK;
	NCCL_PROPERTIES_OFFLOAD;
};

#define NCCL_PROPERTIES_V9(members_type) \
	NCCL_PROPERTIES_IDENTITY;        \
	int reg_is_global;               \
	int force_flush;                 \
	NCCL_PROPERTIES_LINK;            \
	NCCL_PROPERTIES_OFFLOAD;         \
	struct members_type members;     \
	size_t max_p2p_bytes;            \
	size_t max_coll_bytes

struct nccl_properties_v9 {
	NCCL_PROPERTIES_V9(nccl_members_v9);
};

struct nccl_properties_v11 {
	NCCL_PROPERTIES_V9(nccl_members_v9);
	int max_multi_request_size;
};

struct nccl_properties_v12 {
	NCCL_PROPERTIES_V9(nccl_members_v12);
	int max_multi_request_size;
	int16_t rail_id;
	int16_t plane_id;
};

/* Runs of table entries, each named for the version that introduced its form. */

#define NCCL_NET_INIT_V6  \
	const char *name; \
	enum nccl_result (*init)(nccl_logger logger)

#define NCCL_NET_INIT_V11                                                             \
	const char *name;                                                             \
	enum nccl_result (*init)(void **context, uint64_t comm_id,                    \
				 struct nccl_comm_config *config, nccl_logger logger, \
				 nccl_profiler profiler)

#define NCCL_NET_DEVICES(properties_type)        \
	enum nccl_result (*devices)(int *count); \
	enum nccl_result (*get_properties)(int device, struct properties_type *properties)

#define NCCL_NET_LISTEN_V6 enum nccl_result (*listen)(int device, void *handle, void **listen_comm)

#define NCCL_NET_ACCEPT_V7                                              \
	enum nccl_result (*accept)(void *listen_comm, void **recv_comm, \
				   struct nccl_device_handle **offload)

#define NCCL_NET_CONNECT_V7                                                     \
	NCCL_NET_LISTEN_V6;                                                     \
	enum nccl_result (*connect)(int device, void *handle, void **send_comm, \
				    struct nccl_device_handle **offload);       \
	NCCL_NET_ACCEPT_V7

#define NCCL_NET_CONNECT_V11                                                                     \
	enum nccl_result (*listen)(void *context, int device, void *handle, void **listen_comm); \
	enum nccl_result (*connect)(void *context, int device, void *handle, void **send_comm,   \
				    struct nccl_device_handle **offload);                        \
	NCCL_NET_ACCEPT_V7

#define NCCL_NET_MEMORY(size_type)                                                       \
	enum nccl_result (*reg_mr)(void *comm, void *data, size_type size, int type,     \
				   void **mhandle);                                      \
	enum nccl_result (*reg_mr_dmabuf)(void *comm, void *data, size_t size, int type, \
					  uint64_t offset, int fd, void **mhandle);      \
	enum nccl_result (*dereg_mr)(void *comm, void *mhandle)

#define NCCL_NET_POST_V6(size_type)                                                           \
	enum nccl_result (*isend)(void *send_comm, void *data, size_type size, int tag,       \
				  void *mhandle, void **request);                             \
	enum nccl_result (*irecv)(void *recv_comm, int count, void **data, size_type sizes[], \
				  int *tags, void **mhandles, void **request)

#define NCCL_NET_POST_V10                                                                 \
	enum nccl_result (*isend)(void *send_comm, void *data, size_t size, int tag,      \
				  void *mhandle, void *profile, void **request);          \
	enum nccl_result (*irecv)(void *recv_comm, int count, void **data, size_t *sizes, \
				  int *tags, void **mhandles, void **profiles, void **request)

#define NCCL_NET_FINISH                                                                 \
	enum nccl_result (*iflush)(void *recv_comm, int count, void **data, int *sizes, \
				   void **mhandles, void **request);                    \
	enum nccl_result (*test)(void *request, int *done, int *sizes);                 \
	enum nccl_result (*close_send)(void *send_comm);                                \
	enum nccl_result (*close_recv)(void *recv_comm);                                \
	enum nccl_result (*close_listen)(void *listen_comm)

#define NCCL_NET_OFFLOAD                                                                     \
	enum nccl_result (*get_device_mr)(void *comm, void *mhandle, void **device_mhandle); \
	enum nccl_result (*irecv_consumed)(void *recv_comm, int count, void *request)

#define NCCL_NET_FUSE(members_type) \
	enum nccl_result (*make_virtual_device)(int *device, struct members_type *members)

#define NCCL_NET_CONTEXT                             \
	enum nccl_result (*finalize)(void *context); \
	enum nccl_result (*set_net_attr)(void *context, struct nccl_net_attr *attr)

struct nccl_net_v6 {
	NCCL_NET_INIT_V6;
	NCCL_NET_DEVICES(nccl_properties_v6);
	NCCL_NET_LISTEN_V6;
	enum nccl_result (*connect)(int device, void *handle, void **send_comm);
	enum nccl_result (*accept)(void *listen_comm, void **recv_comm);
	NCCL_NET_MEMORY(int);
	NCCL_NET_POST_V6(int);
	NCCL_NET_FINISH;
};

struct nccl_net_v7 {
	NCCL_NET_INIT_V6;
	NCCL_NET_DEVICES(nccl_properties_v7);
	NCCL_NET_CONNECT_V7;
	NCCL_NET_MEMORY(int);
	NCCL_NET_POST_V6(int);
	NCCL_NET_FINISH;
	NCCL_NET_OFFLOAD;
};

struct nccl_net_v8 {
	NCCL_NET_INIT_V6;
	NCCL_NET_DEVICES(nccl_properties_v8);
	NCCL_NET_CONNECT_V7;
	NCCL_NET_MEMORY(size_t);
	NCCL_NET_POST_V6(int);
	NCCL_NET_FINISH;
	NCCL_NET_OFFLOAD;
};

struct nccl_net_v9 {
	NCCL_NET_INIT_V6;
	NCCL_NET_DEVICES(nccl_properties_v9);
	NCCL_NET_CONNECT_V7;
	NCCL_NET_MEMORY(size_t);
	NCCL_NET_POST_V6(size_t);
	NCCL_NET_FINISH;
	NCCL_NET_OFFLOAD;
	NCCL_NET_FUSE(nccl_members_v9);
};

struct nccl_net_v10 {
	const char *name;
	enum nccl_result (*init)(nccl_logger logger, nccl_profiler profiler);
	NCCL_NET_DEVICES(nccl_properties_v9);
	NCCL_NET_LISTEN_V6;
	enum nccl_result (*connect)(int device, struct nccl_comm_config *config, void *handle,
				    void **send_comm, struct nccl_device_handle **offload);
	NCCL_NET_ACCEPT_V7;
	NCCL_NET_MEMORY(size_t);
	NCCL_NET_POST_V10;
	NCCL_NET_FINISH;
	NCCL_NET_OFFLOAD;
	NCCL_NET_FUSE(nccl_members_v9);
};

struct nccl_net_v11 {
	NCCL_NET_INIT_V11;
	NCCL_NET_DEVICES(nccl_properties_v11);
	NCCL_NET_CONNECT_V11;
	NCCL_NET_MEMORY(size_t);
	NCCL_NET_POST_V10;
	NCCL_NET_FINISH;
	NCCL_NET_OFFLOAD;
	NCCL_NET_FUSE(nccl_members_v9);
	NCCL_NET_CONTEXT;
};

struct nccl_net_v12 {
	NCCL_NET_INIT_V11;
	NCCL_NET_DEVICES(nccl_properties_v12);
	NCCL_NET_CONNECT_V11;
	NCCL_NET_MEMORY(size_t);
	NCCL_NET_POST_V10;
	NCCL_NET_FINISH;
	NCCL_NET_OFFLOAD;
	NCCL_NET_FUSE(nccl_members_v12);
	NCCL_NET_CONTEXT;
};

#endif
