/* What this process has to work with. It is found once, and then never changes. */
#ifndef WEFT_HOST_HOST_H
#define WEFT_HOST_HOST_H

#include "base/findings.h"
#include "host/device.h"
#include "platform/instance.h"
#include "platform/protocols.h"

struct host {
	struct settings settings;
	char instance_name[64]; /* WEFT_INSTANCE or the DMI product name; empty if there is none */
	const struct instance *instance;
	struct provider provider;
	struct gpu_access gpu_access;
	struct device *devices;
	int device_count;
	bool has_gpu;
	const char *nccl_topology; /* XML for NCCL_TOPO_FILE; NULL if NCCL needs none */
	float latency_us;
	struct unsafe_protocols unsafe_protocols;
};

/*
 * Any thread may call this, any number of times. After a failure the next call starts anew, unless
 * libfabric had no NIC.
 */
enum status host_discover(void);

/* After a failure: whether the job has a NIC that should have worked, and allows no fall-back. */
bool host_must_not_fall_back(void);

#define GPUDIRECT_LOST                                                                         \
	"GPUDirect does not work, so data between hosts passes through host memory, which is " \
	"much slower: %s."

/* Which layer is to blame for that. */
enum finding host_gpudirect_finding(const struct host *host);

/* Why this host offers NCCL no one-sided operations, or NULL if it does. */
const char *host_why_no_rma(const struct host *host);

/* NULL until host_discover has succeeded. */
const struct host *host_get(void);

#endif
