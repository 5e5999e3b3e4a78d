/*
 * The part of NVML that NCCL and libfabric need. A host's GPUs, if it has several, are joined by an
 * NVSwitch. A device handle is the GPU's index plus one.
 */
#include "cpucuda.h"
#include "nvml_api.h"

enum { NVML_OK = 0, NVML_NOT_SUPPORTED = 3, NVML_NOT_FOUND = 6 };
enum { NVML_P2P_OK = 0, NVML_NVLINK_TO_SWITCH = 2, NVML_FIELD_NVLINK_STATE = 165 };

int nvmlInit_v2(void)
{
	return NVML_OK;
}

int nvmlShutdown(void)
{
	return NVML_OK;
}

const char *nvmlErrorString(int error)
{
	return "error in the NVML stand-in";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
	*count = gpu_count();
	return NVML_OK;
}

int nvmlDeviceGetHandleByIndex(unsigned gpu, uintptr_t *handle)
{
	*handle = gpu + 1;
	return gpu < (unsigned)gpu_count() ? NVML_OK : NVML_NOT_FOUND;
}

int nvmlDeviceGetHandleByPciBusId(const char *bus_id, uintptr_t *handle)
{
	return nvmlDeviceGetHandleByIndex(gpu_of_bus_id(bus_id), handle);
}

int nvmlDeviceGetIndex(uintptr_t handle, unsigned *gpu)
{
	*gpu = handle - 1;
	return NVML_OK;
}

int nvmlDeviceGetCudaComputeCapability(uintptr_t handle, int *major, int *minor)
{
	*major = compute_capability() / 10;
	*minor = compute_capability() % 10;
	return NVML_OK;
}

int nvmlDeviceGetPciInfo_v3(uintptr_t handle, struct nvml_pci_info *info)
{
	*info = (struct nvml_pci_info){ .device_and_vendor = 0x10de };
	return NVML_OK;
}

int nvmlDeviceGetCurrPcieLinkGeneration(uintptr_t handle, unsigned *generation)
{
	*generation = 5;
	return NVML_OK;
}

int nvmlDeviceGetCurrPcieLinkWidth(uintptr_t handle, unsigned *lanes)
{
	*lanes = 16;
	return NVML_OK;
}

int nvmlDeviceGetP2PStatus(uintptr_t handle, uintptr_t peer, int capability, int *status)
{
	*status = NVML_P2P_OK;
	return NVML_OK;
}

int nvmlDeviceGetNvLinkState(uintptr_t handle, unsigned link, int *active)
{
	*active = gpu_count() > 1;
	return NVML_OK;
}

int nvmlDeviceGetNvLinkCapability(uintptr_t handle, unsigned link, int capability, int *present)
{
	return nvmlDeviceGetNvLinkState(handle, link, present);
}

/* From 2.31 on, NCCL ignores a link for which this call is missing. */
int nvmlDeviceGetNvLinkRemoteDeviceType(uintptr_t handle, unsigned link, int *type)
{
	*type = NVML_NVLINK_TO_SWITCH;
	return NVML_OK;
}

/* Before 2.31, NCCL takes a link to an address that is not in sysfs for a link to an NVSwitch. */
int nvmlDeviceGetNvLinkRemotePciInfo(uintptr_t handle, unsigned link, struct nvml_pci_info *remote)
{
	*remote = (struct nvml_pci_info){ .old_bus_id = "FFFFFFF:FFFF:FF",
					  .bus_id = "FFFFFFF:FFFF:FF" };
	return NVML_OK;
}

int nvmlDeviceGetFieldValues(uintptr_t handle, int count, struct nvml_field *fields)
{
	for (int i = 0; i < count; i++) {
		fields[i].result =
			fields[i].id == NVML_FIELD_NVLINK_STATE ? NVML_OK : NVML_NOT_SUPPORTED;
		fields[i].value = gpu_count() > 1;
	}
	return NVML_OK;
}
