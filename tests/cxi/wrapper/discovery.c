/* What the wrapper offers, and the fabrics and domains that it opens in tcp's place. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cxi/wrapper/wrapper.h"
#include "support/interpose.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fi_info *loopback;
struct tcp_calls tcp;

void wrapper_lock(void)
{
	pthread_mutex_lock(&lock);
}

void wrapper_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

bool gdrcopy_is(const char *state)
{
	const char *value = getenv("CXI_WRAPPER_GDRCOPY");

	return value && !strcmp(value, state);
}

/* libfabric reads FI_PROVIDER once, and must then see tcp and no software EFA. */
static void find_loopback(void)
{
	const char *wanted = getenv("FI_PROVIDER");

	if (wanted && strcmp(wanted, "cxi") != 0)
		return;

	struct fi_info *hints = fi_allocinfo();

	CHECK(hints);
	hints->caps = FI_MSG | FI_TAGGED | FI_RMA;
	hints->addr_format = FI_SOCKADDR_IN;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->name = strdup("lo");
	hints->domain_attr->av_type = FI_AV_TABLE;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = strdup("tcp");
	CHECK_OK(setenv("FI_PROVIDER", "tcp", true));
	CHECK_OK(NEXT(fi_getinfo)(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0,
				  hints, &loopback));
	CHECK_OK(wanted ? setenv("FI_PROVIDER", "cxi", true) : unsetenv("FI_PROVIDER"));
	fi_freeinfo(hints);
}

static void rename_to(char **name, const char *text)
{
	free(*name);
	*name = strdup(text);
}

static struct fi_info *describe_nic(uint64_t extra_capabilities)
{
	struct fi_info *info = fi_dupinfo(loopback);

	CHECK(info);
	rename_to(&info->fabric_attr->prov_name, "cxi");
	rename_to(&info->fabric_attr->name, "cxi");
	rename_to(&info->domain_attr->name, "cxi0");
	info->caps |= extra_capabilities;
	info->domain_attr->mr_mode = FI_MR_ENDPOINT | FI_MR_PROV_KEY | FI_MR_ALLOCATED;
	info->domain_attr->cq_data_size = sizeof(uint64_t);
	info->ep_attr->max_msg_size = UINT32_MAX;
	info->ep_attr->mem_tag_format = UINT64_C(0xaaaaaaaaaaaaaaaa) >> (64 - TAG_BITS);
	info->tx_attr->iov_limit = info->tx_attr->rma_iov_limit = info->rx_attr->iov_limit = 1;
	return info;
}

static bool suits(const struct fi_info *hints)
{
	return (hints->domain_attr->mr_mode & FI_MR_ENDPOINT) &&
	       hints->domain_attr->data_progress != FI_PROGRESS_AUTO &&
	       hints->domain_attr->control_progress != FI_PROGRESS_AUTO &&
	       hints->tx_attr->iov_limit <= 1 && (!(hints->caps & FI_HMEM) || gpu_is_present());
}

static bool is_cxi(const char *provider)
{
	return provider && !strcmp(provider, "cxi");
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
			const struct fi_info *hints, struct fi_info **info)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static _Thread_local int depth; /* Layered providers call this from inside libfabric. */

	if (!depth++)
		pthread_once(&once, find_loopback);
	depth--;
	if (!loopback || !hints || !is_cxi(hints->fabric_attr->prov_name))
		return NEXT(fi_getinfo)(version, node, service, flags, hints, info);
	*info = NULL;
	if (!suits(hints))
		return -FI_ENODATA;
	/* cxi reports success even if it has filtered out every entry. */
	if (getenv("CXI_WRAPPER_NO_NICS"))
		return 0;
	*info = describe_nic(hints->caps & FI_HMEM);
	(*info)->domain_attr->threading = hints->domain_attr->threading ?: FI_THREAD_SAFE;
	return 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint,
			 void *context)
{
	/* tcp opens one of its own through this table for each socket. */
	if (info->ep_attr->type != FI_EP_RDM)
		return tcp.domain->endpoint(domain, info, endpoint, context);

	int error = tcp.domain->endpoint(domain, loopback, endpoint, context);

	if (!error)
		endpoint_wrap(*endpoint);
	return error;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **queue,
		      void *context)
{
	int error = tcp.domain->cq_open(domain, attr, queue, context);

	if (!error)
		queue_wrap(*queue);
	return error;
}

static void patch_domain(void *table)
{
	((struct fi_ops_domain *)table)->cq_open = open_queue;
	((struct fi_ops_domain *)table)->endpoint = open_endpoint;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	/* In other modes an endpoint has no lock, yet enabling a region drives it. */
	RULE(info->domain_attr->threading == FI_THREAD_SAFE, "the domain is thread-safe");

	int error = tcp.fabric->domain(fabric, loopback, domain, context);

	if (error)
		return error;
	PATCH((*domain)->ops, domain, patch_domain);
	regions_wrap(*domain);
	return 0;
}

static void patch_fabric(void *table)
{
	((struct fi_ops_fabric *)table)->domain = open_domain;
}

EXPORTED int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	if (!is_cxi(attr->prov_name))
		return NEXT(fi_fabric)(attr, fabric, context);

	int error = NEXT(fi_fabric)(loopback->fabric_attr, fabric, context);

	if (!error)
		PATCH((*fabric)->ops, fabric, patch_fabric);
	return error;
}
