#include "nccl/properties.h"

#include "host/host.h"
#include "nccl/plugin.h"

/* The placeholder has no provider, and there may be no host either. */
static int ptr_support(const struct device *device)
{
	if (!device->provider)
		return NCCL_PTR_HOST;

	struct gpu_access access = host_get()->gpu_access;

	return NCCL_PTR_HOST | (gpu_access_works(access) ? NCCL_PTR_CUDA : 0) |
	       (access.by_dmabuf ? NCCL_PTR_DMABUF : 0);
}

static float latency(const struct device *device)
{
	return device->provider ? host_get()->latency_us : 0;
}

static int largest_group(const struct device *device)
{
	return device->provider && device->provider->protocol == PROTOCOL_WRITE ? MAX_GROUP : 1;
}

/*
 * Fields that are not named are 0: no offload, no forced flush, and registrations that are not
 * global, which keeps NCCL 2.20 to 2.23 from registering around every operation.
 */
#define FIELDS_V6(index, device, group)                                                        \
	.name = (device)->name, .pci_path = (device)->pci_path[0] ? (device)->pci_path : NULL, \
	.guid = (device)->guid, .ptr_support = ptr_support(device), .speed = (device)->speed,  \
	.port = 1, .latency = latency(device), .max_comms = SLOTS_LIMIT, .max_recvs = (group)

#define FIELDS_V9(index, device)                                                       \
	FIELDS_V6(index, device, largest_group(device)), .members = { 1, { index } },  \
							 .max_p2p_bytes = MAX_MESSAGE, \
							 .max_coll_bytes = MAX_MESSAGE

#define DEFINE_PROPERTIES(version, ...)                                                            \
	enum nccl_result properties_##version(int index, struct nccl_properties_##version *result) \
	{                                                                                          \
		const struct device *device = plugin_device(index);                                \
                                                                                                   \
		if (!device)                                                                       \
			return NCCL_INVALID_ARGUMENT;                                              \
		*result = (struct nccl_properties_##version){ __VA_ARGS__ };                       \
		return plugin_serve();                                                             \
	}

DEFINE_PROPERTIES(v6, FIELDS_V6(index, device, 1))
DEFINE_PROPERTIES(v7, FIELDS_V6(index, device, 1))
DEFINE_PROPERTIES(v8, FIELDS_V6(index, device, 1))
DEFINE_PROPERTIES(v9, FIELDS_V9(index, device))
DEFINE_PROPERTIES(v11, FIELDS_V9(index, device), .max_multi_request_size = 1)
DEFINE_PROPERTIES(v12, FIELDS_V9(index, device), .max_multi_request_size = 1,
		  .rail_id = NCCL_UNDEFINED, .plane_id = NCCL_UNDEFINED)
