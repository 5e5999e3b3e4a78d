/* The plugin's declarations, and the harness's, against the offsets that NCCL compiles to. */
#include <assert.h>

#include "nccl/net.h"
#include "nccl/rma.h"
#include "support/abi.h"

#define SIZE(type, size) static_assert(sizeof(struct type) == (size), #type)
#define AT(type, field, offset) \
	static_assert(offsetof(struct type, field) == (offset), #type "." #field)

#define TABLE_V6(type)                \
	AT(type, name, 0);            \
	AT(type, init, 8);            \
	AT(type, devices, 16);        \
	AT(type, get_properties, 24); \
	AT(type, listen, 32);         \
	AT(type, connect, 40);        \
	AT(type, accept, 48);         \
	AT(type, reg_mr, 56);         \
	AT(type, reg_mr_dmabuf, 64);  \
	AT(type, dereg_mr, 72);       \
	AT(type, isend, 80);          \
	AT(type, irecv, 88);          \
	AT(type, iflush, 96);         \
	AT(type, test, 104);          \
	AT(type, close_send, 112);    \
	AT(type, close_recv, 120);    \
	AT(type, close_listen, 128)
#define TABLE_V7(type)                \
	TABLE_V6(type);               \
	AT(type, get_device_mr, 136); \
	AT(type, irecv_consumed, 144)
#define TABLE_V9(type)  \
	TABLE_V7(type); \
	AT(type, make_virtual_device, 152)
#define TABLE_V11(type)          \
	TABLE_V9(type);          \
	AT(type, finalize, 160); \
	AT(type, set_net_attr, 168)

TABLE_V6(nccl_net_v6);
SIZE(nccl_net_v6, 136);
TABLE_V7(nccl_net_v7);
SIZE(nccl_net_v7, 152);
TABLE_V7(nccl_net_v8);
SIZE(nccl_net_v8, 152);
TABLE_V9(nccl_net_v9);
SIZE(nccl_net_v9, 160);
TABLE_V9(nccl_net_v10);
SIZE(nccl_net_v10, 160);
TABLE_V11(nccl_net_v11);
SIZE(nccl_net_v11, 176);
TABLE_V11(nccl_net_v12);
SIZE(nccl_net_v12, 176);
TABLE_V11(abi_table);
SIZE(abi_table, 176);

#define PROPERTIES_V6(type, link)         \
	AT(type, name, 0);                \
	AT(type, pci_path, 8);            \
	AT(type, guid, 16);               \
	AT(type, ptr_support, 24);        \
	AT(type, speed, link);            \
	AT(type, port, (link) + 4);       \
	AT(type, latency, (link) + 8);    \
	AT(type, max_comms, (link) + 12); \
	AT(type, max_recvs, (link) + 16)
#define PROPERTIES_V7(type, link)           \
	PROPERTIES_V6(type, link);          \
	AT(type, device_type, (link) + 20); \
	AT(type, device_version, (link) + 24)
#define PROPERTIES_V8(type, link)  \
	PROPERTIES_V7(type, link); \
	AT(type, reg_is_global, 28)
#define PROPERTIES_V9(type, limits)      \
	PROPERTIES_V8(type, 36);         \
	AT(type, force_flush, 32);       \
	AT(type, members.count, 64);     \
	AT(type, members.devices, 68);   \
	AT(type, max_p2p_bytes, limits); \
	AT(type, max_coll_bytes, (limits) + 8)

PROPERTIES_V6(nccl_properties_v6, 28);
SIZE(nccl_properties_v6, 48);
PROPERTIES_V7(nccl_properties_v7, 28);
SIZE(nccl_properties_v7, 56);
PROPERTIES_V8(nccl_properties_v8, 32);
SIZE(nccl_properties_v8, 64);
PROPERTIES_V9(nccl_properties_v9, 88);
SIZE(nccl_properties_v9, 104);
PROPERTIES_V9(nccl_properties_v11, 88);
AT(nccl_properties_v11, max_multi_request_size, 104);
SIZE(nccl_properties_v11, 112);
PROPERTIES_V9(nccl_properties_v12, 104);
AT(nccl_properties_v12, max_multi_request_size, 120);
AT(nccl_properties_v12, rail_id, 124);
AT(nccl_properties_v12, plane_id, 126);
SIZE(nccl_properties_v12, 128);

SIZE(nccl_members_v9, 20);
SIZE(nccl_members_v12, 36);
SIZE(nccl_comm_config, 4);
static_assert(sizeof(enum nccl_result) == 4, "nccl_result");

/* The one-sided tables. Rma v16 put an entry after devices, and Gin v13 two after iput_signal. */
#define ONE_SIDED(type, shift, later_shift)              \
	AT(type, name, 0);                               \
	AT(type, init, 8);                               \
	AT(type, devices, 16);                           \
	AT(type, get_properties, 24 + (shift));          \
	AT(type, listen, 32 + (shift));                  \
	AT(type, connect, 40 + (shift));                 \
	AT(type, create_context, 48 + (shift));          \
	AT(type, reg_mr_sym, 56 + (shift));              \
	AT(type, reg_mr_sym_dmabuf, 64 + (shift));       \
	AT(type, dereg_mr_sym, 72 + (shift));            \
	AT(type, destroy_context, 80 + (shift));         \
	AT(type, close_group, 88 + (shift));             \
	AT(type, close_listen, 96 + (shift));            \
	AT(type, iput, 104 + (shift));                   \
	AT(type, iput_signal, 112 + (shift));            \
	AT(type, test, 120 + (later_shift));             \
	AT(type, progress, 128 + (later_shift));         \
	AT(type, query_last_error, 136 + (later_shift)); \
	AT(type, finalize, 144 + (later_shift));         \
	SIZE(type, 152 + (later_shift))
#define ONE_SIDED_V13(type, shift)            \
	ONE_SIDED(type, shift, (shift) + 16); \
	AT(type, iget, 120 + (shift));        \
	AT(type, iflush, 128 + (shift))

ONE_SIDED(nccl_gin_v11, 0, 0);
ONE_SIDED(nccl_gin_v12, 0, 0);
ONE_SIDED_V13(nccl_gin_v13, 0);
ONE_SIDED_V13(nccl_rma_v14, 0);
ONE_SIDED_V13(nccl_rma_v15, 0);
ONE_SIDED_V13(nccl_rma_v17, 8);
AT(nccl_rma_v17, get_rma_properties, 24);

AT(nccl_gin_config_v13, signals, 0);
AT(nccl_gin_config_v13, counters, 4);
AT(nccl_gin_config_v13, queues, 8);
AT(nccl_gin_config_v13, queue_depth, 12);
AT(nccl_gin_config_v13, traffic_class, 16);
SIZE(nccl_gin_config_v13, 20);
AT(nccl_rma_config_v14, queues, 0);
AT(nccl_rma_config_v14, traffic_class, 4);
AT(nccl_rma_config_v14, rank_stride, 8);
SIZE(nccl_rma_config_v14, 12);
AT(nccl_rma_config_v17, queues, 0);
AT(nccl_rma_config_v17, traffic_class, 4);
AT(nccl_rma_config_v17, peers, 8);
AT(nccl_rma_config_v17, peer_count, 16);
SIZE(nccl_rma_config_v17, 24);
SIZE(nccl_rma_properties_v16, 1);
