#include "fabric/registration.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include "base/random.h"
#include "fabric/headers.h"

static uint64_t rights_for(enum access access, enum protocol protocol)
{
	bool writes = protocol == PROTOCOL_WRITE;

	switch (access) {
	case ACCESS_SOURCE:
		return FI_SEND | (writes ? FI_WRITE : 0);
	case ACCESS_TARGET:
		return FI_REMOTE_READ | (writes ? FI_REMOTE_WRITE | FI_READ : FI_RECV);
	default:
		return FI_SEND | FI_RECV | FI_READ | FI_REMOTE_READ;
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
	struct fi_mr_attr attr = {
		.mr_iov = &iov,
		.iov_count = 1,
		.access = rights_for(range->access, rail->provider->protocol),
		.requested_key = choose_key(rail->info->domain_attr),
	};
	uint64_t flags = 0;
	struct fid_mr *fid;

	if (range->gpu != HOST_MEMORY) {
		attr.iface = FI_HMEM_CUDA;
		attr.device.cuda = range->gpu;
	}
#if HAVE_DMABUF
	struct fi_mr_dmabuf dmabuf = {
		.fd = range->dmabuf,
		.offset = range->dmabuf_offset,
		.len = range->length,
		.base_addr = (void *)((uintptr_t)range->start - range->dmabuf_offset),
	};

	if (range->dmabuf != NO_DMABUF) {
		attr.dmabuf = &dmabuf;
		flags = FI_MR_DMABUF;
	}
#endif

	int error = fi_mr_regattr(rail->domain, &attr, flags, &fid);

	if (!error)
		*registration = (struct registration){ fid, fi_mr_desc(fid), fi_mr_key(fid) };
	return error;
}

int registration_close(struct registration *registration, struct rail *rail)
{
	struct fid_mr *fid = registration->fid;

	registration->fid = NULL;
	return fid ? rail_close_object(rail, &fid->fid, "a memory region") : 0;
}
