/* Facts about machine types that no probe reveals. Their values are in topology/instances. */
#ifndef WEFT_PLATFORM_INSTANCE_H
#define WEFT_PLATFORM_INSTANCE_H

#include <stdbool.h>
#include <stddef.h>

/* What the PCI tree of a virtual machine leaves out. */
enum hidden_layout {
	HIDES_NOTHING,
	HIDES_SWITCHES,  /* the GPUs and the NIC of each host bridge share one */
	HIDES_NUMA_NODES /* the later half of the GPUs, and the NIC, are on the second */
};

/* Sets of NCCL's variables that suit a type. defaults.c has the values and the reasons. */
enum nccl_defaults {
	LARGE_BUFFERS = 1,
	LARGE_NVLS_CHUNKS = 2,
	NO_FORCED_FLUSH = 4,
	ONE_DEVICE_PER_GPU = 8
};

struct instance {
	const char *name_prefix; /* of the DMI product name */
	int gpus, nics;          /* with everything attached; 0 if that varies or is unknown */
	int nic_speed;           /* Mbit/s, where drivers misreport it; else 0 */
	int gpu_speed;           /* Mbit/s, where a GPU takes less than its NICs carry; else 0 */
	enum hidden_layout layout;
	bool pairs_share_cards;   /* two functions to a card, numbered in either order */
	bool prefers_near_nics;   /* it has more NICs than its GPUs can fill */
	bool needs_gpudirect;     /* host memory cannot keep up with its NICs */
	bool has_nvlink_managers; /* its ConnectX devices, which lead to no network */
	/* For NCCL's cost model, on EFA. A tuning value, not a measurement. */
	float latency_us;
	/* Native writes keep 128-byte order. The NIC denies it only as it may repeat a write. */
	bool writes_in_line_order;
	unsigned int nccl_defaults; /* flags of that enum */
};

/* The build makes these from topology/instances. One has the empty prefix. */
extern const struct instance builtin_instances[];
extern const size_t builtin_instance_count;

/* The longest prefix that matches decides, so an unknown machine gets the empty one's defaults. */
const struct instance *instance_named(const char *product_name);

/* SageMaker spells p5.48xlarge as ml.p5.48xlarge. */
const char *instance_without_prefix(const char *name);

/* This host's product name; empty if it has none. */
void instance_read_name(char *name, size_t size);

#endif
