/* The libfabric provider that this process uses: its NICs, and how it behaves. */
#ifndef WEFT_FABRIC_PROVIDER_H
#define WEFT_FABRIC_PROVIDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/settings.h"

struct rail;

struct provider {
	const char *name;   /* "efa", "tcp;ofi_rxm" */
	const char *fabric; /* "efa-direct" */
	uint32_t family;    /* two providers can talk only if this is equal */
	struct fi_info *list;
	const char *last_resorts; /* among tcp's interfaces */
	struct rail *rails;
	int rail_count;

	bool is_efa;
	/* Slingshot. It ignores descriptors, and finds buffers by address in its own cache. */
	bool is_cxi;
	/* efa-direct: the NIC alone moves data, protects no queue, and obeys a closed region. */
	bool is_efa_direct;
	/* tcp: the CPU moves data, and goes on doing so into a region that was closed. */
	bool is_software;
	/* tcp, verbs: a post is refused while connecting, and for ever once the peer is gone. */
	bool makes_connections;
	/* Closing an endpoint spins for as long as any of its sends is unanswered. */
	bool close_waits_for_sends;
	/*
	 * Fabric efa: after a send that is lost, no later one to that endpoint is ever delivered.
	 */
	bool orders_sends;
	bool binds_regions;     /* each to the one endpoint that may use it */
	bool uses_offsets;      /* a remote address counts from the start of its region */
	bool expedites_control; /* by the low-latency traffic class */
	bool immediate_takes_receive;
	bool length_in_immediate; /* which then has 64 bits */
	size_t max_send, max_transfer;

	/* Settled by provider_probe. */
	enum protocol protocol;
	bool writes_natively;
	bool keeps_line_order; /* of writes, by the NIC's own word */
	bool reaches_gpu;      /* with no CUDA call on the data path */
	bool takes_dmabuf;
};

/*
 * Lists the NICs of the best provider: efa, cxi, or another that FI_PROVIDER names.
 * Returns 0, -ENODATA if there is none, or another error. Calls CUDA inside libfabric.
 */
int provider_discover(struct provider *provider, const struct settings *settings, bool want_gpu);

/* Tries each in turn. If none works, the first, whose probe will then say why. */
struct rail *provider_first_working_rail(const struct provider *provider);

/* Opens an endpoint on an acquired rail to learn what no attribute tells. */
int provider_probe(struct provider *provider, struct rail *rail, enum protocol wanted);

/* Elsewhere software moves or retries the bytes, and closing an endpoint proves nothing in time. */
static inline bool provider_can_fail_over(const struct provider *provider)
{
	return provider->is_efa_direct && provider->protocol == PROTOCOL_WRITE;
}

void provider_destroy(struct provider *provider);

/* By FI_PROVIDER. Unset, it does neither. */
bool provider_is_asked_for(const char *name);
bool provider_is_excluded(const char *name);

/* As 100 * major + minor; 0 if there is no library that will do. */
int fabric_library_version(void);

#endif
