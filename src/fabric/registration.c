#include "fabric/registration.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include "base/random.h"
#include "fabric/endpoint.h"
#include "fabric/headers.h"

static uint64_t rights_for(enum access access, const struct provider *provider)
{
	bool writes = provider->protocol == PROTOCOL_WRITE;

	switch (access) {
	case ACCESS_SOURCE:
		return FI_SEND | (writes ? FI_WRITE : 0);
	case ACCESS_TARGET:
		return FI_REMOTE_READ | (writes ? FI_REMOTE_WRITE : FI_RECV);
	case ACCESS_WINDOW:
		return FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	case ACCESS_KEEPALIVE:
		return FI_REMOTE_WRITE;
	default:
		return FI_SEND | FI_RECV | FI_READ |
		       (writes || provider->orders_sends ? FI_WRITE : 0);
	}
}

/* Where the application picks the key, it is all that keeps a stranger out. */
static uint64_t choose_key(const struct fi_domain_attr *domain)
{
	size_t bits = 8 * domain->mr_key_size;

	if (domain->mr_mode & FI_MR_PROV_KEY)
		return 0;
	return random_bits() >> (bits && bits < 64 ? 64 - bits : 1);
}

int registration_open(struct registration *registration, struct rail *rail,
		      const struct memory_range *range)
{
	struct iovec iov = { range->start, range->length };
	struct roomy_mr_attr request = { .attr = {
						 .mr_iov = &iov,
						 .iov_count = 1,
						 .access =
							 rights_for(range->access, rail->provider),
						 .requested_key =
							 choose_key(rail->info->domain_attr),
					 } };
	uint64_t flags = 0;
	struct fid_mr *fid;

	if (range->gpu != HOST_MEMORY) {
		request.attr.iface = FI_HMEM_CUDA;
		request.attr.device.cuda = range->gpu;
	}

	struct fi_mr_dmabuf dmabuf = {
		.fd = range->dmabuf,
		.offset = range->dmabuf_offset,
		.len = range->length,
		.base_addr = (void *)((uintptr_t)range->start - range->dmabuf_offset),
	};

	if (range->dmabuf != NO_DMABUF) {
		request.attr.mr_iov =
			(const void *)&dmabuf; /* From 1.20 on, the two are a union. */
		flags = FI_MR_DMABUF;
	}

	int error = fi_mr_regattr(rail->domain, &request.attr, flags, &fid);

	if (error)
		return error;
	*registration = (struct registration){ .fid = fid };
	if (rail->provider->binds_regions)
		return binding_open(registration, range->bound_regions, rail);
	registration->descriptor = fi_mr_desc(fid);
	registration->key = fi_mr_key(fid);
	return 0;
}

static int open_and_close(struct rail *rail, const struct memory_range *range)
{
	struct registration registration;
	int error = registration_open(&registration, rail, range);

	if (!error)
		registration_close(&registration, rail);
	return error;
}

/* Only in binding does cxi find out whether it can reach GPU memory without calling CUDA. */
int registration_try(struct rail *rail, struct memory_range range)
{
	const struct endpoint_attributes attributes = { .sends = 1, .receives = 1 };
	struct endpoint endpoint;
	struct queue queue;

	if (!rail->provider->binds_regions)
		return open_and_close(rail, &range);

	int error = queue_open(&queue, rail, attributes.sends + attributes.receives);

	if (error)
		return error;
	range.bound_regions = &endpoint.bound_regions;
	error = endpoint_open(&endpoint, rail, &queue, &attributes);
	if (!error)
		error = open_and_close(rail, &range);
	endpoint_close(&endpoint, rail);
	queue_close(&queue, rail);
	return error;
}

int registration_close(struct registration *registration, struct rail *rail)
{
	struct binding *binding = registration->binding;
	struct fid_mr *fid = registration->fid;

	registration->binding = NULL;
	registration->fid = NULL;
	if (binding)
		return binding_close(binding, rail);
	return fid ? rail_close_object(rail, &fid->fid, "a memory region") : 0;
}
