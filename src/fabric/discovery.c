/* Chooses the provider and fabric, and lists their NICs. */
#include <netinet/in.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/parse.h"
#include "fabric/headers.h"
#include "fabric/provider.h"
#include "fabric/rail.h"

struct candidate {
	const char *provider, *fabric;
	uint64_t mode;
	bool needs_asking; /* by FI_PROVIDER */
};

/* Best first. Offering FI_RX_CQ_DATA makes every immediate take a receive, so it comes second. */
static const struct candidate candidates[] = {
	{ "efa", "efa-direct", 0, false }, { "efa", "efa-direct", FI_RX_CQ_DATA, false },
	{ "efa", "efa", 0, false },        { "cxi", NULL, 0, false },
	{ "verbs", NULL, 0, true },        { "tcp", NULL, 0, true },
};

int fabric_library_version(void)
{
	return (int)(FI_MAJOR(fi_version()) * 100 + FI_MINOR(fi_version()));
}

/* FI_PROVIDER is a list of names, or with a leading ^ of names to leave out. */
static bool is_listed(const char *name, bool as_excluded)
{
	const char *names = getenv("FI_PROVIDER");

	return names && (names[0] == '^') == as_excluded && parse_lists(names + as_excluded, name);
}

bool provider_is_asked_for(const char *name)
{
	return is_listed(name, false);
}

bool provider_is_excluded(const char *name)
{
	return is_listed(name, true);
}

static bool is_direct(const char *fabric)
{
	return fabric && !strcmp(fabric, "efa-direct");
}

static int query(const struct candidate *candidate, bool gpu, struct fi_info **list)
{
	uint32_t version = MIN(fi_version(), NEWEST_API);
	struct fi_info *hints = fi_allocinfo();
	bool direct = is_direct(candidate->fabric);

	if (!hints)
		return -FI_ENOMEM;
	hints->caps = FI_MSG | FI_RMA | (direct ? 0 : FI_TAGGED) | (gpu ? FI_HMEM : 0);
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | candidate->mode;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->av_type = FI_AV_TABLE;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_HMEM;
	if (!strcmp(candidate->provider, "cxi"))
		hints->domain_attr->mr_mode |= FI_MR_ENDPOINT;
	/*
	 * Lanes share a domain. Only efa-direct keeps no state there that they would race on: on
	 * fabric efa one lane's poll may write to another's queue, and tcp locks in every mode. On
	 * cxi, binding a region drives its endpoint, which another thread may be polling.
	 */
	hints->domain_attr->threading = direct ? FI_THREAD_COMPLETION : FI_THREAD_SAFE;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = (char *)candidate->provider;
	hints->fabric_attr->name = (char *)candidate->fabric;

	int error = fi_getinfo(version, NULL, NULL, 0, hints, list);

	hints->fabric_attr->prov_name = hints->fabric_attr->name = NULL;
	fi_freeinfo(hints);
	if (!error && !*list) /* cxi, having filtered out every entry */
		error = -FI_ENODATA;
	/* A release without efa-direct ignores the name. */
	if (!error && direct && !is_direct((*list)->fabric_attr->name)) {
		fi_freeinfo(*list);
		error = -FI_ENODATA;
	}
	if (error)
		*list = NULL;
	return error;
}

/*
 * Before 1.18, tcp works only under rxm, whose own protocol follows a null pointer if a connection
 * ends halfway through a large message. Passing calls straight through to tcp avoids that.
 */
static bool bypass_rxm(void)
{
	return fabric_library_version() >= 118 || !provider_is_asked_for("tcp") ||
	       getenv("FI_OFI_RXM_ENABLE_PASSTHRU") ||
	       environment_publish("FI_OFI_RXM_ENABLE_PASSTHRU=1");
}

/* The provider reads these once, at libfabric's first call. docs/slingshot.md gives the reasons. */
static bool prepare_cxi(void)
{
	static const char *const defaults[][2] = {
		{ "FI_CXI_DISABLE_HOST_REGISTER", "FI_CXI_DISABLE_HOST_REGISTER=1" },
		{ "FI_CXI_RX_MATCH_MODE", "FI_CXI_RX_MATCH_MODE=hybrid" },
		{ "FI_CXI_DEFAULT_TX_SIZE", "FI_CXI_DEFAULT_TX_SIZE=2048" },
	};
	const char *missing[LENGTH(defaults)];
	size_t count = 0;

	if (!provider_is_asked_for("cxi") && access("/sys/class/cxi", F_OK))
		return true;
	for (size_t i = 0; i < LENGTH(defaults); i++)
		if (!environment_get(defaults[i][0]))
			missing[count++] = defaults[i][1];
	return environment_publish_all(missing, count);
}

static int query_best(enum protocol wanted, bool want_gpu, struct fi_info **list)
{
	int error = bypass_rxm() && prepare_cxi() ? -FI_ENODATA : -FI_ENOMEM;

	for (size_t i = 0; i < LENGTH(candidates) && error == -FI_ENODATA; i++) {
		const struct candidate *candidate = &candidates[i];

		if ((candidate->needs_asking && !provider_is_asked_for(candidate->provider)) ||
		    (is_direct(candidate->fabric) && wanted == PROTOCOL_TAGGED))
			continue;
		/* tcp would reach a GPU by cudaMemcpy, which deadlocks behind NCCL's kernels. */
		if (want_gpu && fabric_library_version() >= HAS_EFA_OPTIONS &&
		    strcmp(candidate->provider, "tcp") != 0)
			error = query(candidate, true, list);
		if (error == -FI_ENODATA)
			error = query(candidate, false, list);
	}
	return error;
}

static bool provider_is(const struct provider *provider, const char *core)
{
	return !strncmp(provider->name, core, strlen(core));
}

static bool immediates_take_receives(const struct fi_info *info)
{
	const char *unsolicited = getenv("FI_EFA_USE_UNSOLICITED_WRITE_RECV");
	uint64_t on = 1;

	/* The mode does not show that this variable turned the feature off. */
	return ((info->mode | info->rx_attr->mode) & FI_RX_CQ_DATA) ||
	       (unsolicited && parse_switch(unsolicited, &on) && !on);
}

static void describe(struct provider *provider, const struct fi_info *info)
{
	char family[128];

	provider->name = info->fabric_attr->prov_name;
	provider->fabric = info->fabric_attr->name;
	provider->is_efa = provider_is(provider, "efa");
	provider->is_cxi = provider_is(provider, "cxi");
	provider->is_efa_direct = is_direct(provider->fabric);
	provider->is_software = provider_is(provider, "tcp");
	provider->makes_connections = provider->is_software || provider_is(provider, "verbs");
	provider->orders_sends = provider->is_efa && !provider->is_efa_direct;
	provider->close_waits_for_sends = provider->orders_sends && fabric_library_version() < 206;
	provider->binds_regions = info->domain_attr->mr_mode & FI_MR_ENDPOINT;
	provider->uses_offsets = !(info->domain_attr->mr_mode & FI_MR_VIRT_ADDR);
	provider->immediate_takes_receive =
		provider->is_efa_direct && immediates_take_receives(info);
	provider->length_in_immediate = info->domain_attr->cq_data_size >= sizeof(uint64_t);
	provider->max_send = provider->max_transfer = info->ep_attr->max_msg_size;
	if (provider->is_efa_direct && info->nic && info->nic->link_attr)
		provider->max_send = MIN(provider->max_send, info->nic->link_attr->mtu);

	/* Other fabrics are named for their subnet, which may well differ between hosts. */
	snprintf(family, sizeof(family), "%s %s %u %u", provider->name,
		 provider->is_efa ? provider->fabric : "", info->addr_format,
		 info->ep_attr->protocol);
	provider->family = hash_bytes(family, strlen(family));
}

static bool is_last_resort(const struct provider *provider, const struct fi_info *info)
{
	return !strncmp(info->fabric_attr->prov_name, "tcp", strlen("tcp")) &&
	       parse_lists(provider->last_resorts, info->domain_attr->name);
}

static bool is_link_local(const struct fi_info *info)
{
	const struct sockaddr_in6 *address = info->src_addr;

	return info->addr_format == FI_SOCKADDR_IN6 && address &&
	       IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr);
}

/* tcp lists every interface and address. Lower is better. */
static int rank_of(const struct provider *provider, const struct fi_info *info)
{
	return 4 * is_link_local(info) + 2 * is_last_resort(provider, info) +
	       (info->addr_format == FI_SOCKADDR_IN6);
}

static const struct fi_info *best_of(const struct provider *provider)
{
	const struct fi_info *best = provider->list;

	for (const struct fi_info *info = best; info; info = info->next)
		if (rank_of(provider, info) < rank_of(provider, best))
			best = info;
	return best;
}

static bool is_like(const struct provider *provider, const struct fi_info *best,
		    const struct fi_info *info)
{
	return !strcmp(info->fabric_attr->prov_name, provider->name) &&
	       (!provider->is_efa || !strcmp(info->fabric_attr->name, provider->fabric)) &&
	       rank_of(provider, info) == rank_of(provider, best);
}

/* A NIC is listed once for each fabric, layering and address. */
static bool is_another_rail(const struct provider *provider, const struct fi_info *best,
			    const struct fi_info *info)
{
	if (!is_like(provider, best, info))
		return false;
	for (const struct fi_info *earlier = provider->list; earlier != info;
	     earlier = earlier->next)
		if (is_like(provider, best, earlier) &&
		    !strcmp(earlier->domain_attr->name, info->domain_attr->name))
			return false;
	return true;
}

int provider_discover(struct provider *provider, const struct settings *settings, bool want_gpu)
{
	size_t entries = 1;

	*provider = (struct provider){ .last_resorts = settings->tcp_exclude };

	int error = query_best(settings->protocol, want_gpu, &provider->list);

	if (error)
		return error;

	const struct fi_info *best = best_of(provider);

	describe(provider, best);
	provider->expedites_control = provider->is_efa && settings->control_priority;
	for (const struct fi_info *info = provider->list->next; info; info = info->next)
		entries++;
	provider->rails = calloc(entries, sizeof(*provider->rails));
	if (!provider->rails) {
		provider_destroy(provider);
		return -FI_ENOMEM;
	}
	for (struct fi_info *info = provider->list; info; info = info->next)
		if (is_another_rail(provider, best, info))
			rail_init(&provider->rails[provider->rail_count++], provider, info);
	return 0;
}

void provider_destroy(struct provider *provider)
{
	free(provider->rails);
	fi_freeinfo(provider->list);
	*provider = (struct provider){ 0 };
}
