/*
 * Regions. The rules for descriptors are those of FI_MR_ENDPOINT in fi_mr(3), and so are stricter
 * than cxi, which today ignores them.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cxi/wrapper/wrapper.h"

struct region {
	struct fid_mr fid;
	struct list link;
	struct fid_mr *tcp;
	const char *start;
	char *reachable; /* differs from start for GPU memory */
	size_t length;
	uint64_t access;
	struct endpoint *endpoint;
	bool is_enabled;
};

static struct list regions = { &regions, &regions };

/* With the lock. A descriptor is the region's key too, so one that is stale finds nothing. */
static const struct region *find(uint64_t name)
{
	list_for_each(node, &regions)
		if ((uintptr_t)owner_of(node, struct region, link)->fid.mem_desc == name)
			return owner_of(node, struct region, link);
	return NULL;
}

static bool covers(const struct region *region, uint64_t offset, size_t size)
{
	return offset <= region->length && size <= region->length - offset;
}

void *region_reach(const struct endpoint *endpoint, void *descriptor, const void *data, size_t size,
		   uint64_t access)
{
	wrapper_lock();

	const struct region *region = find((uintptr_t)descriptor);

	RULE(region && region->is_enabled, "a buffer's region is open and enabled");
	RULE(region->endpoint == endpoint, "a buffer's region is bound to the posting endpoint");

	uintptr_t offset = (uintptr_t)data - (uintptr_t)region->start;
	char *reachable = region->reachable + offset;

	RULE(covers(region, offset, size) && (region->access & access),
	     "a buffer's region covers it, with the access needed");
	wrapper_unlock();
	return reachable;
}

static in_port_t port_of_peer(const struct endpoint *endpoint, fi_addr_t peer)
{
	struct sockaddr_in address;
	size_t size = sizeof(address);

	CHECK_OK(fi_av_lookup(endpoint->addresses, peer, &address, &size));
	return address.sin_port;
}

static in_port_t port_of(struct fid_ep *endpoint)
{
	struct sockaddr_in address;
	size_t size = sizeof(address);

	CHECK_OK(fi_getname(&endpoint->fid, &address, &size));
	return address.sin_port;
}

void region_check_source(const struct endpoint *endpoint, fi_addr_t from, uint64_t key,
			 uint64_t offset, size_t size)
{
	wrapper_lock();

	const struct region *region = find(key);

	RULE(region && region->is_enabled && (region->access & FI_REMOTE_READ),
	     "a key is that of an enabled region with remote access");
	RULE(covers(region, offset, size), "a remote address is an offset into its region");

	struct fid_ep *owner = region->endpoint->fid;

	wrapper_unlock();
	RULE(port_of_peer(endpoint, from) == port_of(owner),
	     "a key holds at its region's endpoint");
}

static int close_region(struct fid *fid)
{
	struct region *region = (struct region *)fid;
	int error = fi_close(&region->tcp->fid);

	wrapper_lock();
	list_remove(&region->link);
	if (region->endpoint)
		region->endpoint->regions--;
	wrapper_unlock();
	free(region);
	return error;
}

static int bind_region(struct fid *fid, struct fid *object, uint64_t flags)
{
	struct region *region = (struct region *)fid;
	struct endpoint *endpoint = endpoint_of(object);

	RULE(endpoint->is_enabled, "an endpoint is enabled before a region is bound to it");
	RULE(!region->endpoint, "a region is bound to one endpoint");
	if (region->reachable != region->start) {
		RULE(endpoint->forbids_cuda_calls,
		     "an endpoint with GPU memory forbids CUDA calls");
		if (gdrcopy_is("fails"))
			return -FI_EOPNOTSUPP;
	}
	wrapper_lock();
	region->endpoint = endpoint;
	endpoint->regions++;
	wrapper_unlock();
	return 0;
}

static int enable_region(struct fid *fid, int command, void *argument)
{
	struct region *region = (struct region *)fid;

	CHECK_INT(command, ==, FI_ENABLE);
	RULE(region->endpoint, "a region is bound before it is enabled");
	if (getenv("CXI_WRAPPER_NO_MATCH_ENTRIES"))
		return -FI_ENOSPC;
	wrapper_lock();
	region->is_enabled = true;
	if (region->access & (FI_REMOTE_READ | FI_REMOTE_WRITE))
		region->fid.key = (uintptr_t)region->fid.mem_desc;
	wrapper_unlock();
	return 0;
}

/* cxi's cache watches by userfaultfd, and a page can have only one watcher. */
static void check_is_unwatched(const char *start, size_t length)
{
	uintptr_t page = getpagesize(), first = (uintptr_t)start / page * page;
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register request = {
		.range = { first, ROUND_UP((uintptr_t)start + length, page) - first },
		.mode = UFFDIO_REGISTER_MODE_WP,
	};

	wrapper_lock();

	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	if (fd >= 0) {
		CHECK_OK(ioctl(fd, UFFDIO_API, &api));
		RULE(!ioctl(fd, UFFDIO_REGISTER, &request) || errno != EBUSY,
		     "no other userfaultfd watches the memory");
		ioctl(fd, UFFDIO_UNREGISTER, &request.range); /* A fork may have shared fd. */
		close(fd);
	}
	wrapper_unlock();
}

static int open_region(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		       struct fid_mr **opened)
{
	static struct fi_ops calls = { .size = sizeof(calls),
				       .close = close_region,
				       .bind = bind_region,
				       .control = enable_region };
	static atomic_uintptr_t last_name;
	struct region *region = check_alloc(1, sizeof(*region));
	uintptr_t name = ++last_name;

	RULE(!flags && attr->iov_count == 1, "a region is one range, named by its address");

	struct iovec range = *attr->mr_iov;
	struct fi_mr_attr plain = {
		.mr_iov = &range, .iov_count = 1, .access = attr->access, .requested_key = name
	};

	if (attr->iface == FI_HMEM_CUDA)
		range.iov_base = gpu_map(range.iov_base, range.iov_len);
	else
		check_is_unwatched(range.iov_base, range.iov_len);
	*region = (struct region){
		.fid = { { FI_CLASS_MR, NULL, &calls }, (void *)name, FI_KEY_NOTAVAIL },
		.start = attr->mr_iov->iov_base,
		.reachable = range.iov_base,
		.length = range.iov_len,
		.access = attr->access,
	};
	CHECK_OK(tcp.regions->regattr(fid, &plain, 0, &region->tcp));
	wrapper_lock();
	list_append(&regions, &region->link);
	wrapper_unlock();
	*opened = &region->fid;
	return 0;
}

static void patch_registration(void *table)
{
	*(struct fi_ops_mr *)table =
		(struct fi_ops_mr){ .size = sizeof(struct fi_ops_mr), .regattr = open_region };
}

void regions_wrap(struct fid_domain *domain)
{
	PATCH(domain->mr, regions, patch_registration);
}
