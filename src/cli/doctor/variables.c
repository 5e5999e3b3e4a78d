#include "cli/doctor/variables.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/macros.h"
#include "cli/doctor/report.h"
#include "platform/protocols.h"
#include "tuner/tuning.h"

#define ON "@(1|true|yes|on)"
#define OFF "@(0|false|no|off)"

struct stale_variable {
	const char *name, *values; /* an extended pattern, for any letter case */
	const char *effect;
};

static const struct stale_variable fatal[] = {
	{ "FI_EFA_MTU_SIZE", "*", "it has been withdrawn" },
	{ "FI_EFA_TX_IOV_LIMIT", "*", "it has been withdrawn" },
	{ "FI_EFA_RX_IOV_LIMIT", "*", "it has been withdrawn" },
	{ "FI_EFA_TX_MIN_CREDITS", "@(+(0)|-*)", "it must be positive" },
	{ "FI_EFA_IFACE", "", "it may not be empty" },
	{ "FI_EFA_USE_DEVICE_RDMA", "!(" ON "|" OFF ")", "it must be 0 or 1" },
};

static const struct stale_variable slow[] = {
	{ "NCCL_NET_GDR_LEVEL", "@(0|LOC)", "turns GPUDirect off" },
	{ "NCCL_NET_GDR_READ", "0", "makes NCCL copy what it sends through host memory" },
	{ "NCCL_P2P_DISABLE", "1", "keeps the GPUs of a host from using NVLink" },
	{ "FI_HMEM_DISABLE_P2P", ON, "turns GPUDirect off" },
	{ "FI_EFA_USE_DEVICE_RDMA", OFF, "makes libfabric emulate the NIC's reads and writes" },
	{ "FI_LOG_LEVEL", "@(debug|trace)", "makes libfabric log on the data path" },
};

static bool holds(const char *name, const char *values)
{
	const char *value = getenv(name);

	return value && !fnmatch(values, value, FNM_EXTMATCH | FNM_CASEFOLD);
}

static void disarm(const char *name, const char *reason)
{
	report_add(FINDING_FATAL_VARIABLE,
		   "%s=\"%.64s\" makes libfabric's efa provider abort the process: %s.", name,
		   getenv(name), reason);
	unsetenv(name);
}

void variables_check_fatal(const struct efa_census *efa)
{
	if (!efa->on_bus)
		return;
	for (const struct stale_variable *row = fatal; row < fatal + LENGTH(fatal); row++)
		if (holds(row->name, row->values))
			disarm(row->name, row->effect);
	if (efa->lacks_rdma && holds("FI_EFA_USE_DEVICE_RDMA", ON))
		disarm("FI_EFA_USE_DEVICE_RDMA", "this NIC has no RDMA");
	if (holds("FI_EFA_USE_HUGE_PAGE", ON) &&
	    (holds("FI_EFA_FORK_SAFE", ON) || getenv("RDMAV_FORK_SAFE") || getenv("IBV_FORK_SAFE")))
		disarm("FI_EFA_USE_HUGE_PAGE", "fork support is asked for as well");
}

static void slows(const char *name, const char *effect)
{
	report_add(FINDING_SLOW_VARIABLE, "%s=\"%.64s\" %s.", name, getenv(name), effect);
}

/* The variable that gave a setting its value, which may be one of aws-ofi-nccl's. */
static void setting_slows(const char *name, const char *effect)
{
	struct setting_report setting;

	for (size_t i = 0; i < settings_count(); i++) {
		settings_report(i, &setting);
		if (setting.source && !strcmp(setting.name, name))
			slows(setting.source, effect);
	}
}

static bool leaves_rails_out(const struct host *host)
{
	int used = 0, widest = 0;

	for (int i = 0; i < host->device_count; i++) {
		used += host->devices[i].rail_count;
		widest = MAX(widest, host->devices[i].rail_count);
	}
	return used < host->provider.rail_count && widest == (int)host->settings.max_rails;
}

void variables_check_slow(const struct host *host, const struct efa_census *efa)
{
	const struct provider *provider = &host->provider;
	const char *protocols = environment_get("NCCL_PROTO");
	const char *topology = environment_get("NCCL_TOPO_FILE");

	if (efa->working && !provider->is_efa && getenv("FI_PROVIDER"))
		slows("FI_PROVIDER", "keeps weft off this host's EFA cards");
	if (provider->is_software)
		return;
	for (const struct stale_variable *row = slow; !efa->lacks_rdma && row < slow + LENGTH(slow);
	     row++)
		if (holds(row->name, row->values))
			slows(row->name, row->effect);
	if (host->gpu_access.by_dmabuf && !host->gpu_access.by_pointer &&
	    holds("NCCL_DMABUF_ENABLE", "0"))
		slows("NCCL_DMABUF_ENABLE", "turns GPUDirect off, as this host has no peer memory");
	if (host->nccl_topology && topology && !access(topology, R_OK))
		report_add(FINDING_DISPLACED,
			   "NCCL_TOPO_FILE=\"%.200s\" replaces weft's description of the NICs, "
			   "which weft topo --nccl prints.",
			   topology);
	if (protocols && !(host->unsafe_protocols.unsafe & ALLOWS_LL) &&
	    protocols_are_simple(protocols))
		slows("NCCL_PROTO",
		      host->unsafe_protocols.unsafe
			      ? "rules out LL, which is safe here and faster for small messages"
			      : "rules out LL and LL128, which are safe here and faster for "
				"small and medium messages");
	else if (tuning_tables()->count && tuning_overruled_by())
		slows(tuning_overruled_by(), "turns weft's tuner off");
	if (provider->is_efa && provider->writes_natively && provider->protocol == PROTOCOL_TAGGED)
		setting_slows("WEFT_PROTOCOL",
			      "gives up the NIC's own writes, and with them striping and LL128");
	if (leaves_rails_out(host))
		setting_slows("WEFT_MAX_RAILS", "leaves NICs unused");
}
