#include "platform/defaults.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/macros.h"
#include "base/parse.h"
#include "platform/instance.h"

struct nccl_default {
	const char *name, *assignment;
	enum nccl_defaults set; /* which the instance type must ask for; 0 for every type */
	const char *limit;      /* a variable that the value must not exceed */
	int before_nccl;
	bool needs_groups;
};

#define SET(name, value) name, name "=" value

/* The values are those that AWS measured, and sets in aws-ofi-nccl. */
static const struct nccl_default table[] = {
	/* More and larger messages in flight, to cover EFA's round trip. */
	{ SET("NCCL_BUFFSIZE", "8388608"), .set = LARGE_BUFFERS },
	{ SET("NCCL_P2P_NET_CHUNKSIZE", "524288"), .set = LARGE_BUFFERS },
	/* NCCL's own 64 KiB would cost the NVLS tree much of its bandwidth. */
	{ SET("NCCL_NVLS_CHUNKSIZE", "524288"), .set = LARGE_NVLS_CHUNKS },
	{ SET("NCCL_NVLSTREE_MAX_CHUNKSIZE", "524288"), .set = LARGE_NVLS_CHUNKS,
	  .limit = "NCCL_NVLS_CHUNKSIZE" },
	/* From Hopper on no flush is needed, but NCCL before 2.19 forces one. */
	{ SET("NCCL_NET_FORCE_FLUSH", "0"), .set = NO_FORCED_FLUSH },
	/* Two GPUs and two devices share a switch, and do best with one each. */
	{ SET("NCCL_NETDEVS_POLICY", "max:1"), .set = ONE_DEVICE_PER_GPU, .needs_groups = true },
	/* NVLS does not work with EFA in these releases. */
	{ SET("NCCL_NVLS_ENABLE", "0"), .before_nccl = 21805 },
};

static_assert(LENGTH(table) <= MAX_DEFAULTS, "defaults_missing");

static bool exceeds_limit(const struct nccl_default *row)
{
	const char *limit = row->limit ? environment_get(row->limit) : NULL;

	return limit &&
	       strtoll(strchr(row->assignment, '=') + 1, NULL, 0) > strtoll(limit, NULL, 0);
}

static bool applies(const struct nccl_default *row, const struct platform *platform)
{
	int nccl = platform->nccl_version;

	return (!row->set || instance_named(platform->instance_name)->nccl_defaults & row->set) &&
	       (!row->before_nccl || (nccl && nccl < row->before_nccl)) &&
	       (!row->needs_groups || platform->groups_nics) && !exceeds_limit(row);
}

size_t defaults_missing(const struct platform *platform, const char *assignments[MAX_DEFAULTS])
{
	size_t count = 0;

	for (size_t i = 0; i < LENGTH(table); i++)
		if (!environment_get(table[i].name) && applies(&table[i], platform))
			assignments[count++] = table[i].assignment;
	return count;
}

const char *defaults_for_forks(const char *kernel_release)
{
	const char *huge_pages = environment_get("FI_EFA_USE_HUGE_PAGE");
	uint64_t wants_huge_pages = 0;

	if (strverscmp(kernel_release, "5.13") >= 0 || environment_get("FI_EFA_FORK_SAFE"))
		return NULL;
	/* The provider refuses to start with both. */
	if ((huge_pages && parse_switch(huge_pages, &wants_huge_pages) && wants_huge_pages) ||
	    getenv("RDMAV_HUGEPAGES_SAFE"))
		return NULL;
	return "FI_EFA_FORK_SAFE=1";
}
