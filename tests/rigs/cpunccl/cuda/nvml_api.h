/* Our declarations of NVML's calls: a minimal CUDA installation has no nvml.h. */
#ifndef NVML_API_H
#define NVML_API_H

#include <stdint.h>

/* As much of the structure as every NCCL release leaves room for. Each reads one of the two ids. */
struct nvml_pci_info {
	char old_bus_id[16];
	unsigned unused[3], device_and_vendor, subsystem;
	char bus_id[16];
};

struct nvml_field {
	unsigned id;
	char unused[24];
	int result;
	unsigned long long value;
};

int nvmlInit_v2(void);
int nvmlShutdown(void);
const char *nvmlErrorString(int error);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex(unsigned gpu, uintptr_t *handle);
int nvmlDeviceGetHandleByPciBusId(const char *bus_id, uintptr_t *handle);
int nvmlDeviceGetIndex(uintptr_t handle, unsigned *gpu);
int nvmlDeviceGetCudaComputeCapability(uintptr_t handle, int *major, int *minor);
int nvmlDeviceGetPciInfo_v3(uintptr_t handle, struct nvml_pci_info *info);
int nvmlDeviceGetCurrPcieLinkGeneration(uintptr_t handle, unsigned *generation);
int nvmlDeviceGetCurrPcieLinkWidth(uintptr_t handle, unsigned *lanes);
int nvmlDeviceGetP2PStatus(uintptr_t handle, uintptr_t peer, int capability, int *status);
int nvmlDeviceGetNvLinkState(uintptr_t handle, unsigned link, int *active);
int nvmlDeviceGetNvLinkCapability(uintptr_t handle, unsigned link, int capability, int *present);
int nvmlDeviceGetNvLinkRemoteDeviceType(uintptr_t handle, unsigned link, int *type);
int nvmlDeviceGetNvLinkRemotePciInfo(uintptr_t handle, unsigned link, struct nvml_pci_info *remote);
int nvmlDeviceGetFieldValues(uintptr_t handle, int count, struct nvml_field *fields);

#endif
