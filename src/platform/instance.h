/* Facts about machine types that no probe reveals. */
#ifndef WEFT_PLATFORM_INSTANCE_H
#define WEFT_PLATFORM_INSTANCE_H

#include <stdbool.h>

struct instance {
	const char *name_prefix; /* of the DMI product name */
	/* For NCCL's cost model, on EFA. A tuning value, not a measurement. */
	float latency_us;
	/* Native writes keep 128-byte order although the NIC denies it, as it may repeat a write.
	 */
	bool writes_in_line_order;
};

/* An unknown machine gets defaults. */
const struct instance *instance_named(const char *product_name);
const struct instance *instance_of_this_host(void);

#endif
