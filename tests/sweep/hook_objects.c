/* libfabric's control path. Most of its calls go through tables, which are replaced by copies. */
#include <limits.h>
#include <rdma/fi_cm.h>

#include "sweep/hooks.h"

#define CALL(name, call) (fault_strikes(FAULT_FABRIC, name) ? -FI_ENOMEM : (int)BELOW(call))
#define HOOK(table, patch) ((table) = spy_table(table, patch))

WRAPPED(fi_getinfo);
WRAPPED(fi_dupinfo);
WRAPPED(fi_freeinfo);
WRAPPED(fi_fabric);

/* Nobody could make up for a close that did not happen, so it happens, and then fails. */
static int close_object(struct fid *object)
{
	ledger_forget_posts(object);

	int error = (int)BELOW(REAL(object->ops)->close(object));

	spy_add(SPY_LIVE_OBJECTS, -!error);
	return fault_strikes(FAULT_FABRIC, "fi_close") ? -FI_EIO : error;
}

static int bind_object(struct fid *object, struct fid *other, uint64_t flags)
{
	return CALL(object->fclass == FI_CLASS_MR ? "fi_mr_bind" : "fi_ep_bind",
		    REAL(object->ops)->bind(object, other, flags));
}

static int control_object(struct fid *object, int command, void *argument)
{
	return CALL(object->fclass == FI_CLASS_MR ? "fi_mr_enable" : "fi_enable",
		    REAL(object->ops)->control(object, command, argument));
}

static void patch_object(void *table)
{
	struct fi_ops *ops = table;

	ops->close = close_object;
	ops->bind = bind_object;
	ops->control = control_object;
}

static bool is_wefts(int error)
{
	return !error && acting;
}

static void track(struct fid *object)
{
	spy_add(SPY_LIVE_OBJECTS, 1);
	HOOK(object->ops, patch_object);
}

static int get_option(struct fid *object, int level, int name, void *value, size_t *size)
{
	const struct fi_ops_ep *ops = REAL(((struct fid_ep *)object)->ops);

	return CALL("fi_getopt", ops->getopt(object, level, name, value, size));
}

static int set_option(struct fid *object, int level, int name, const void *value, size_t size)
{
	const struct fi_ops_ep *ops = REAL(((struct fid_ep *)object)->ops);

	return CALL("fi_setopt", ops->setopt(object, level, name, value, size));
}

static ssize_t cancel(struct fid *object, void *context)
{
	return CALL("fi_cancel", REAL(((struct fid_ep *)object)->ops)->cancel(object, context));
}

static void patch_endpoint(void *table)
{
	struct fi_ops_ep *ops = table;

	ops->getopt = get_option;
	ops->setopt = set_option;
	ops->cancel = cancel;
}

static int get_name(struct fid *object, void *name, size_t *size)
{
	return CALL("fi_getname", REAL(((struct fid_ep *)object)->cm)->getname(object, name, size));
}

static void patch_naming(void *table)
{
	((struct fi_ops_cm *)table)->getname = get_name;
}

static int endpoints_left = INT_MAX;

void hook_limit_endpoints(int count)
{
	endpoints_left = count;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint,
			 void *context)
{
	if (acting && endpoints_left-- <= 0)
		return -FI_ENOSPC;

	int error =
		CALL("fi_endpoint", REAL(domain->ops)->endpoint(domain, info, endpoint, context));

	if (is_wefts(error)) {
		track(&(*endpoint)->fid);
		HOOK((*endpoint)->ops, patch_endpoint);
		HOOK((*endpoint)->cm, patch_naming);
		hook_posts(*endpoint);
	}
	return error;
}

static int insert(struct fid_av *vector, const void *addresses, size_t count, fi_addr_t *numbers,
		  uint64_t flags, void *context)
{
	return CALL("fi_av_insert",
		    REAL(vector->ops)->insert(vector, addresses, count, numbers, flags, context));
}

static void patch_vector(void *table)
{
	((struct fi_ops_av *)table)->insert = insert;
}

static int open_vector(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **vector,
		       void *context)
{
	int error = CALL("fi_av_open", REAL(domain->ops)->av_open(domain, attr, vector, context));

	if (is_wefts(error)) {
		track(&(*vector)->fid);
		HOOK((*vector)->ops, patch_vector);
	}
	return error;
}

static int open_completions(struct fid_domain *domain, struct fi_cq_attr *attr,
			    struct fid_cq **queue, void *context)
{
	int error = CALL("fi_cq_open", REAL(domain->ops)->cq_open(domain, attr, queue, context));

	if (is_wefts(error)) {
		track(&(*queue)->fid);
		hook_completions(*queue);
	}
	return error;
}

static void patch_domain(void *table)
{
	struct fi_ops_domain *ops = table;

	ops->endpoint = open_endpoint;
	ops->av_open = open_vector;
	ops->cq_open = open_completions;
}

static int open_region(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
		       struct fid_mr **region)
{
	const struct fi_ops_mr *ops = REAL(((struct fid_domain *)domain)->mr);
	int error = CALL("fi_mr_regattr", ops->regattr(domain, attr, flags, region));

	if (is_wefts(error))
		track(&(*region)->fid);
	return error;
}

static void patch_regions(void *table)
{
	((struct fi_ops_mr *)table)->regattr = open_region;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	int error = CALL("fi_domain", REAL(fabric->ops)->domain(fabric, info, domain, context));

	if (is_wefts(error)) {
		track(&(*domain)->fid);
		HOOK((*domain)->ops, patch_domain);
		HOOK((*domain)->mr, patch_regions);
	}
	return error;
}

static int open_events(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **queue,
		       void *context)
{
	int error = CALL("fi_eq_open", REAL(fabric->ops)->eq_open(fabric, attr, queue, context));

	if (is_wefts(error)) {
		track(&(*queue)->fid);
		hook_events(*queue);
	}
	return error;
}

static void patch_fabric(void *table)
{
	struct fi_ops_fabric *ops = table;

	ops->domain = open_domain;
	ops->eq_open = open_events;
}

int __wrap_fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	int error = CALL("fi_fabric", __real_fi_fabric(attr, fabric, context));

	if (is_wefts(error)) {
		track(&(*fabric)->fid);
		HOOK((*fabric)->ops, patch_fabric);
	}
	return error;
}

int __wrap_fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		      const struct fi_info *hints, struct fi_info **list)
{
	int error =
		CALL("fi_getinfo", __real_fi_getinfo(version, node, service, flags, hints, list));

	ledger_add(HELD_INFO_LISTS, !error);
	for (struct fi_info *info = error ? NULL : *list; info; info = info->next)
		if (info->ep_attr->max_msg_size > spy_message_limit())
			info->ep_attr->max_msg_size = spy_message_limit();
	return error;
}

struct fi_info *__wrap_fi_dupinfo(const struct fi_info *info)
{
	if (fault_strikes(FAULT_FABRIC, info ? "fi_dupinfo" : "fi_allocinfo"))
		return NULL;
	ledger_add(HELD_INFO_LISTS, 1);
	return __real_fi_dupinfo(info);
}

void __wrap_fi_freeinfo(struct fi_info *list)
{
	ledger_add(HELD_INFO_LISTS, -(list != NULL));
	__real_fi_freeinfo(list);
}
