/* Asks an endpoint what the provider's attributes do not tell, and settles the protocol. */
#include "fabric/endpoint.h"
#include "fabric/options.h"
#include "fabric/provider.h"
#include "fabric/rail.h"
#include "fabric/registration.h"

static void probe_efa(struct provider *provider, struct fid_ep *endpoint)
{
	bool emulated = true;
	size_t size = sizeof(emulated);

	provider->writes_natively = provider->is_efa_direct;
	if (fabric_library_version() < HAS_EFA_OPTIONS)
		return;
	if (!fi_getopt(&endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_EFA_EMULATED_WRITE, &emulated,
		       &size))
		provider->writes_natively = !emulated;
	provider->keeps_line_order =
		provider->writes_natively &&
		!option_set(endpoint, FI_OPT_EFA_WRITE_IN_ORDER_ALIGNED_128_BYTES, true);
}

static bool reaches_gpu(const struct provider *provider, const struct rail *rail,
			struct fid_ep *endpoint)
{
	if (!(rail->info->caps & FI_HMEM))
		return false;

	int error = option_forbid_cuda_calls(endpoint);

	/* efa and cxi know the option in every release that can do without CUDA. */
	return !error || (error == -FI_ENOPROTOOPT && !provider->is_efa && !provider->is_cxi);
}

/* The receiver must learn how much was written: from the immediate, or from its completion. */
static bool can_carry_writes(const struct provider *provider, const struct rail *rail)
{
	/* cxi reports room for immediates even where only its sends can carry them. */
	return !provider->is_cxi && rail->info->domain_attr->cq_data_size >= sizeof(uint32_t) &&
	       (provider->length_in_immediate || provider->is_efa ||
		fabric_library_version() >= 122);
}

/* A NIC that fails in the middle of a probe would seem to lack what all the others have. */
static bool obeys(struct rail *rail)
{
	const struct endpoint_attributes attributes = { .sends = 1, .receives = 1 };
	char byte;
	struct memory_range range = { .start = &byte,
				      .length = sizeof(byte),
				      .access = ACCESS_STAGING,
				      .gpu = HOST_MEMORY,
				      .dmabuf = NO_DMABUF };
	struct endpoint endpoint;
	struct queue queue;

	if (rail_acquire(rail))
		return false;

	bool works = !queue_open(&queue, rail, attributes.sends + attributes.receives) &&
		     !endpoint_open(&endpoint, rail, &queue, &attributes);

	if (works)
		endpoint_close(&endpoint, rail);
	queue_close(&queue, rail);
	works = works && !registration_try(rail, range);
	rail_release(rail);
	return works;
}

struct rail *provider_first_working_rail(const struct provider *provider)
{
	for (int i = 0; i < provider->rail_count; i++)
		if (obeys(&provider->rails[i]))
			return &provider->rails[i];
	return provider->rails;
}

int provider_probe(struct provider *provider, struct rail *rail, enum protocol wanted)
{
	struct endpoint_attributes attributes = { .sends = UINT32_MAX, .receives = UINT32_MAX };
	struct endpoint endpoint;

	endpoint_fit_attributes(rail, &attributes);

	int error = endpoint_create(&endpoint, rail, &attributes);

	if (error)
		return error;
	if (provider->is_efa)
		probe_efa(provider, endpoint.fid);
	else
		provider->writes_natively = provider->makes_connections;
	provider->reaches_gpu = reaches_gpu(provider, rail, endpoint.fid);
	/* cxi goes by the address alone, and exports a dma-buf of its own. */
	provider->takes_dmabuf = provider->reaches_gpu && !provider->is_cxi &&
				 fabric_library_version() >= HAS_DMABUF;
	endpoint_close(&endpoint, rail);

	bool can_write = can_carry_writes(provider, rail);

	if (wanted == PROTOCOL_AUTO)
		wanted = can_write && provider->writes_natively ? PROTOCOL_WRITE : PROTOCOL_TAGGED;
	provider->protocol = wanted == PROTOCOL_WRITE && !can_write ? PROTOCOL_TAGGED : wanted;
	return 0;
}
