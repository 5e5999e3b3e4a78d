/* Device discovery and attributes. The NICs are those of the sysfs tree in SYSFS_PATH. */
#include <dirent.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "objects.h"
#include "settings.h"

#undef ibv_query_port

enum { AMAZON = 0x1d0f, FIRST_PART_ID = 0xefa0, WIDTH_4X = 2 };

static const struct {
	const char *caps;
	uint8_t lane_speed; /* as verbs encodes 25, 50 and 100 Gb/s */
} generations[] = {
	{ "read", 32 },
	{ "read,write,inorder128", 32 },
	{ "read,write,unsolicited", 64 },
	{ "read,write,inorder128,unsolicited", 128 },
};

static struct soft_device devices[MAX_NICS];
static int device_count;

static uint32_t read_part_id(const char *device_path)
{
	char path[IBV_SYSFS_PATH_MAX + 32], text[16];
	unsigned int id;
	FILE *file;

	snprintf(path, sizeof(path), "%s/device/device", device_path);
	file = fopen(path, "re");
	id = file && fgets(text, sizeof(text), file) ? strtoul(text, NULL, 16) : 0;
	if (id - FIRST_PART_ID >= LENGTH(generations))
		die("%s does not name an EFA generation", path);
	fclose(file);
	return id;
}

static void set_caps(struct soft_device *device)
{
	const char *caps = settings()->caps ?: generations[device->part_id - FIRST_PART_ID].caps;

	device->caps = EFADV_DEVICE_ATTR_CAPS_RNR_RETRY | EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID;
	if (strstr(caps, "read"))
		device->caps |= EFADV_DEVICE_ATTR_CAPS_RDMA_READ;
	if (strstr(caps, "write"))
		device->caps |= EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE;
	if (strstr(caps, "unsolicited"))
		device->caps |= EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV;
	device->in_order_128 = strstr(caps, "inorder128");
}

static void add_device(const char *directory, const char *name)
{
	struct soft_device *device = &devices[device_count];
	struct ibv_device *ibv = &device->ibv;

	if (device_count == MAX_NICS || strlen(name) >= sizeof(ibv->name) ||
	    snprintf(ibv->ibdev_path, sizeof(ibv->ibdev_path), "%s/%s", directory, name) >=
		    (int)sizeof(ibv->ibdev_path))
		die("too many NICs, or too long a path, in %s", directory);
	device->index = device_count++;
	memcpy(ibv->name, name, strlen(name) + 1);
	snprintf(ibv->dev_name, sizeof(ibv->dev_name), "uverbs%d", device->index);
	ibv->node_type = IBV_NODE_UNSPECIFIED;
	ibv->transport_type = IBV_TRANSPORT_UNSPECIFIED;
	device->part_id = read_part_id(ibv->ibdev_path);
	set_caps(device);
}

static void discover(void)
{
	char directory[IBV_SYSFS_PATH_MAX];
	struct dirent **names = NULL;
	int count;

	if (!settings()->sysfs)
		die("SYSFS_PATH is not set; start the program with softefa-run");
	snprintf(directory, sizeof(directory), "%s/class/infiniband", settings()->sysfs);
	count = scandir(directory, &names, NULL, versionsort);
	for (int i = 0; i < count; i++) {
		if (names[i]->d_name[0] != '.')
			add_device(directory, names[i]->d_name);
		free(names[i]);
	}
	free(names);
	fabric_enter();
	if (fabric->nic_count[own_host] < device_count)
		fabric->nic_count[own_host] = device_count;
	fabric_unlock();
}

struct ibv_device **ibv_get_device_list(int *count)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct ibv_device **list;

	pthread_once(&once, discover);
	list = calloc(device_count + 1, sizeof(struct ibv_device *));
	for (int i = 0; list && i < device_count; i++)
		list[i] = &devices[i].ibv;
	if (count)
		*count = device_count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return htobe64(own_host * MAX_NICS + ((struct soft_device *)device)->index + 1);
}

/* abi_compat stays NULL, so the inline extended verbs fall back or fail cleanly. */
struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = calloc(1, sizeof(*context));

	if (!context)
		return NULL;
	context->device = device;
	context->ops.post_send = post_send;
	context->ops.post_recv = post_recv;
	context->cmd_fd = context->async_fd = -1;
	context->num_comp_vectors = 1;
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	free(context);
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	const struct settings *s = settings();

	*attr = (struct ibv_device_attr){
		.fw_ver = "0.0.0.0",
		.node_guid = ibv_get_device_guid(context->device),
		.vendor_id = AMAZON,
		.vendor_part_id = device_of(context)->part_id,
		.max_mr_size = 1ull << 36,
		.page_size_cap = ~0xfffull,
		.max_qp = s->max_qp,
		.max_qp_wr = s->sq_depth,
		.max_sge = MAX_SEND_SGE,
		.max_sge_rd = 1,
		.max_cq = 2 * MAX_QPS,
		.max_cqe = s->max_cqe,
		.max_mr = MAX_MRS,
		.max_pd = MAX_QPS,
		.max_ah = MAX_AHS,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	};
	return 0;
}

/* The caller's struct is the old, shorter one: only its fields may be written. */
int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out)
{
	struct ibv_port_attr attr = {
		.state = IBV_PORT_ACTIVE,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.gid_tbl_len = 1,
		.pkey_tbl_len = 1,
		.max_msg_sz = settings()->mtu,
		.active_width = WIDTH_4X,
		.active_speed = generations[device_of(context)->part_id - FIRST_PART_ID].lane_speed,
	};

	if (port != 1)
		return EINVAL;
	memcpy(out, &attr, offsetof(struct ibv_port_attr, flags));
	return 0;
}

int efadv_query_device(struct ibv_context *context, struct efadv_device_attr *out, uint32_t size)
{
	uint32_t caps = device_of(context)->caps;
	struct efadv_device_attr attr = {
		.max_sq_wr = settings()->sq_depth,
		.max_rq_wr = settings()->rq_depth * MAX_RECV_SGE,
		.max_sq_sge = MAX_SEND_SGE,
		.max_rq_sge = MAX_RECV_SGE,
		.inline_buf_size = MAX_INLINE,
		.device_caps = caps,
		.max_rdma_size = caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ ? MAX_RDMA_SIZE : 0,
	};

	memset(out, 0, size);
	memcpy(out, &attr, size < sizeof(attr) ? size : sizeof(attr));
	return 0;
}

/* As on Linux 5.13 and later. */
enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

int ibv_fork_init(void)
{
	return 0;
}
