/* The spy's hold on discovery, and on opening and closing objects. */
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <string.h>

#include "fabric/headers.h"
#include "support/interpose.h"
#include "support/spy_internal.h"

#define HEADERS_FROM(major, minor) \
	(FI_MAJOR_VERSION * 100 + FI_MINOR_VERSION >= (major)*100 + (minor))

static void apply_limit(size_t *size)
{
	if (*size > spy_message_limit())
		*size = spy_message_limit();
}

static int close_object(struct fid *object)
{
	spy_add(SPY_LIVE_OBJECTS, -1);
	if (object->fclass == FI_CLASS_MR)
		spy_add(SPY_LIVE_REGIONS, -1);
	return REAL(object->ops)->close(object) ?: spy_verdict(CALL_CLOSE, NULL);
}

static void patch_object(void *table)
{
	((struct fi_ops *)table)->close = close_object;
}

static void track(struct fid *object)
{
	spy_add(SPY_LIVE_OBJECTS, 1);
	object->ops = spy_table(object->ops, patch_object);
}

static bool names_dmabuf(uint64_t flags)
{
	return flags & FI_MR_DMABUF;
}

static int register_region(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
			   struct fid_mr **region)
{
	if (names_dmabuf(flags) && spy_refuses(SPY_REFUSE_DMABUF))
		return -FI_EOPNOTSUPP;

	int error = spy_verdict(CALL_REGISTER, attr)
			    ?: REAL(((struct fid_domain *)domain)->mr)
				       ->regattr(domain, attr, flags, region);
	if (error)
		return error;
	track(&(*region)->fid);
	spy_add(SPY_LIVE_REGIONS, 1);
	spy_add(SPY_REGISTRATIONS, 1);
	spy_add(SPY_DMABUF_REGISTRATIONS, names_dmabuf(flags));
	return 0;
}

static void patch_registration(void *table)
{
	((struct fi_ops_mr *)table)->regattr = register_region;
}

static bool is_size_option(int name)
{
#if HEADERS_FROM(1, 22)
	return name == FI_OPT_MAX_MSG_SIZE || name == FI_OPT_MAX_TAGGED_SIZE ||
	       name == FI_OPT_MAX_RMA_SIZE;
#else
	return false;
#endif
}

static int get_option(struct fid *endpoint, int level, int name, void *value, size_t *size)
{
	int error =
		REAL(((struct fid_ep *)endpoint)->ops)->getopt(endpoint, level, name, value, size);

	if (!error && level == FI_OPT_ENDPOINT && is_size_option(name))
		apply_limit(value);
	return error;
}

static void patch_endpoint(void *table)
{
	((struct fi_ops_ep *)table)->getopt = get_option;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint,
			 void *context)
{
	/* The tcp provider opens one of its own through this table for each socket. */
	if (info->ep_attr->type != FI_EP_RDM)
		return REAL(domain->ops)->endpoint(domain, info, endpoint, context);

	int error = spy_verdict(CALL_OPEN, NULL)
			    ?: REAL(domain->ops)->endpoint(domain, info, endpoint, context);

	if (error)
		return error;
	track(&(*endpoint)->fid);
	(*endpoint)->ops = spy_table((*endpoint)->ops, patch_endpoint);
	spy_on_posts(*endpoint);
	spy_add(SPY_BULK_ENDPOINTS, info->tx_attr->tclass == FI_TC_BULK_DATA);
	spy_add(SPY_SCAVENGER_ENDPOINTS, info->tx_attr->tclass == FI_TC_SCAVENGER);
	spy_add(SPY_LOW_LATENCY_ENDPOINTS, info->tx_attr->tclass == FI_TC_LOW_LATENCY);
	return 0;
}

static ssize_t read_queue(struct fid_cq *queue, void *entries, size_t count)
{
	return spy_verdict(CALL_POLL, NULL) ?: REAL(queue->ops)->read(queue, entries, count);
}

static void patch_queue(void *table)
{
	((struct fi_ops_cq *)table)->read = read_queue;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **queue,
		      void *context)
{
	int error = spy_verdict(CALL_OPEN, NULL)
			    ?: REAL(domain->ops)->cq_open(domain, attr, queue, context);

	if (error)
		return error;
	track(&(*queue)->fid);
	(*queue)->ops = spy_table((*queue)->ops, patch_queue);
	return 0;
}

static void patch_domain(void *table)
{
	((struct fi_ops_domain *)table)->cq_open = open_queue;
	((struct fi_ops_domain *)table)->endpoint = open_endpoint;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	int error = spy_verdict(CALL_OPEN, NULL)
			    ?: REAL(fabric->ops)->domain(fabric, info, domain, context);

	if (error)
		return error;
	track(&(*domain)->fid);
	(*domain)->ops = spy_table((*domain)->ops, patch_domain);
	(*domain)->mr = spy_table((*domain)->mr, patch_registration);
	return 0;
}

static void patch_fabric(void *table)
{
	((struct fi_ops_fabric *)table)->domain = open_domain;
}

EXPORTED int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static _Thread_local int depth; /* A layered provider opens a fabric of its own in here. */

	depth++;
	int error = NEXT(fi_fabric)(attr, fabric, context);
	depth--;
	/* Fabric efa opens one of shm for itself later, with a domain. */
	if (error || depth || (attr->prov_name && !strcmp(attr->prov_name, "shm")))
		return error;
	track(&(*fabric)->fid);
	(*fabric)->ops = spy_table((*fabric)->ops, patch_fabric);
	return 0;
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
			const struct fi_info *hints, struct fi_info **info)
{
	int error = NEXT(fi_getinfo)(version, node, service, flags, hints, info);

	for (struct fi_info *entry = error ? NULL : *info; entry; entry = entry->next)
		apply_limit(&entry->ep_attr->max_msg_size);
	return error;
}
