/*
 * What the software EFA cannot stage. Loaded by name, this is an NCCL of the release PRETEND_NCCL,
 * or someone else's plugin. Preloaded, it causes the fault that PRETEND names.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nccl/net.h"
#include "support/interpose.h"

EXPORTED const struct nccl_net_v8 ncclNetPlugin_v8 = { .name = "Other" };
EXPORTED enum nccl_result ncclGetVersion(int *version);
EXPORTED void **ibv_get_device_list(int *count);
EXPORTED void *ibv_open_device(void *device);
EXPORTED int ibv_query_port(void *context, uint8_t port, uint32_t *state);

static bool pretends(const char *fault)
{
	const char *named = getenv("PRETEND");

	return named && !strcmp(named, fault);
}

enum nccl_result ncclGetVersion(int *version)
{
	const char *release = getenv("PRETEND_NCCL");

	*version = release ? (int)strtol(release, NULL, 10) : 23007;
	return NCCL_SUCCESS;
}

/* So that permissions and limits bind, even where the tests run as root. */
__attribute__((constructor)) static void drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (pretends("unprivileged") && syscall(SYS_capset, &header, none))
		abort();
}

/* A test cannot raise the hard limits that it was started with. */
EXPORTED int getrlimit(__rlimit_resource_t resource, struct rlimit *rlimits)
{
	int result = NEXT(getrlimit)(resource, rlimits);

	if (resource == RLIMIT_MEMLOCK && !pretends("unprivileged"))
		rlimits->rlim_cur = rlimits->rlim_max = RLIM_INFINITY;
	if (resource == RLIMIT_NOFILE && !pretends("unprivileged"))
		rlimits->rlim_max = 1 << 20;
	return result;
}

void **ibv_get_device_list(int *count)
{
	if (!pretends("no-verbs-driver"))
		return NEXT(ibv_get_device_list)(count);
	if (count)
		*count = 0;
	return calloc(1, sizeof(void *));
}

void *ibv_open_device(void *device)
{
	if (!pretends("open-fails"))
		return NEXT(ibv_open_device)(device);
	errno = EIO;
	return NULL;
}

int ibv_query_port(void *context, uint8_t port, uint32_t *state)
{
	int result = NEXT(ibv_query_port)(context, port, state);

	if (pretends("port-down"))
		*state = 1;
	return result;
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
			const struct fi_info *hints, struct fi_info **info)
{
	if (pretends("crash"))
		abort();
	*info = NULL;
	if (pretends("no-providers"))
		return -FI_ENODATA;

	/* The next may be the software EFA's layer. libfabric itself is loaded privately. */
	__typeof__(&fi_getinfo) next = NEXT(fi_getinfo);

	if (!next)
		next = dlsym(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD), "fi_getinfo");
	return next(version, node, service, flags, hints, info);
}
