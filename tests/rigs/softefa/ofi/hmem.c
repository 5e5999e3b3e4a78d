/*
 * Preloaded when SOFTEFA_HMEM=1: lends FI_HMEM to the efa-direct fabric of a libfabric built
 * without CUDA. That fabric leaves all data to the NIC, so it is enough to hide the capability
 * and the memory's kind from the provider. The data calls are not touched.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The provider has one table of each kind, whatever the object. */
static struct {
	struct fi_ops_fabric *real, *copy;
} fabric_ops;
static struct {
	struct fi_ops_domain *real, *copy;
} domain_ops;
static struct {
	struct fi_ops_mr *real, *copy;
} mr_ops;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* RTLD_NEXT would miss a libfabric that came in with a plugin. The handle is kept. */
static void *libfabric_symbol(const char *name)
{
	void *library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD);
	void *symbol = library ? dlsym(library, name) : NULL;

	if (!symbol) {
		fprintf(stderr, "softefa: no %s in libfabric.so.1\n", name);
		abort();
	}
	return symbol;
}
#define REAL(name) ((__typeof__(&(name)))libfabric_symbol(#name))

/* A table starts with its size, which may be larger than these headers know. */
#define WRAP(table, tables, member, wrapper)                                                 \
	do {                                                                                 \
		pthread_mutex_lock(&lock);                                                   \
		if (!(tables).real) {                                                        \
			(tables).real = table;                                               \
			(tables).copy = memcpy(malloc((table)->size), table, (table)->size); \
			(tables).copy->member = wrapper;                                     \
		}                                                                            \
		(table) = (tables).copy;                                                     \
		pthread_mutex_unlock(&lock);                                                 \
	} while (0)

static bool is_direct(const struct fi_fabric_attr *attr)
{
	return attr->name && !strcmp(attr->name, "efa-direct");
}

static struct fi_info *without_hmem(const struct fi_info *info)
{
	struct fi_info *copy = REAL(fi_dupinfo)(info);

	if (!copy)
		return NULL;
	copy->caps &= ~FI_HMEM;
	if (copy->tx_attr)
		copy->tx_attr->caps &= ~FI_HMEM;
	if (copy->rx_attr)
		copy->rx_attr->caps &= ~FI_HMEM;
	return copy;
}

static void keep_direct_with_hmem(struct fi_info **link)
{
	for (struct fi_info *info; (info = *link);) {
		if (!is_direct(info->fabric_attr)) {
			*link = info->next;
			info->next = NULL;
			REAL(fi_freeinfo)(info);
			continue;
		}
		info->caps |= FI_HMEM;
		info->tx_attr->caps |= FI_HMEM;
		info->rx_attr->caps |= FI_HMEM;
		info->domain_attr->mr_mode |= FI_MR_HMEM;
		link = &info->next;
	}
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **list)
{
	struct fi_info *plain;
	int result;

	if (!hints || !(hints->caps & FI_HMEM) || !hints->domain_attr ||
	    !(hints->domain_attr->mr_mode & FI_MR_HMEM))
		return REAL(fi_getinfo)(version, node, service, flags, hints, list);
	plain = without_hmem(hints);
	if (!plain)
		return -FI_ENOMEM;
	result = REAL(fi_getinfo)(version, node, service, flags, plain, list);
	REAL(fi_freeinfo)(plain);
	if (result)
		return result;
	keep_direct_with_hmem(list);
	return *list ? 0 : -FI_ENODATA;
}

static int register_memory(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
			   struct fid_mr **mr)
{
	struct fi_mr_attr plain = *attr;

	if (plain.iface == FI_HMEM_CUDA) {
		plain.iface = FI_HMEM_SYSTEM;
		plain.device.reserved = 0;
	}
	return mr_ops.real->regattr(domain, &plain, flags, mr);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
			 void *context)
{
	struct fi_info *plain = without_hmem(info);
	int result = plain ? domain_ops.real->endpoint(domain, plain, ep, context) : -FI_ENOMEM;

	REAL(fi_freeinfo)(plain);
	return result;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	struct fi_info *plain = without_hmem(info);
	int result = plain ? fabric_ops.real->domain(fabric, plain, domain, context) : -FI_ENOMEM;

	REAL(fi_freeinfo)(plain);
	if (!result && (info->caps & FI_HMEM)) {
		WRAP((*domain)->ops, domain_ops, endpoint, open_endpoint);
		WRAP((*domain)->mr, mr_ops, regattr, register_memory);
	}
	return result;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	int result = REAL(fi_fabric)(attr, fabric, context);

	if (!result && is_direct(attr))
		WRAP((*fabric)->ops, fabric_ops, domain, open_domain);
	return result;
}
