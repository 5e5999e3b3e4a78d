#include "host/host.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/environment.h"
#include "base/fatal.h"
#include "base/findings.h"
#include "base/parse.h"
#include "base/text.h"
#include "fabric/errors.h"
#include "fabric/loader.h"
#include "host/grouping.h"
#include "platform/defaults.h"
#include "platform/grant.h"
#include "topo/loader.h"
#include "tuner/tuning.h"

static pthread_mutex_t discovery_lock = PTHREAD_MUTEX_INITIALIZER;
static struct host this_host;
static _Atomic(const struct host *) discovered;
static bool has_no_nic; /* libfabric looks for its devices only once, so this is final */
static bool has_card;   /* of EFA or Slingshot on the PCI bus, whether or not it has a driver */

const struct host *host_get(void)
{
	return atomic_load(&discovered);
}

#define SLINGSHOT_ADVICE                                                                       \
	" Slingshot also needs a network id: start the job with srun, or set SLINGSHOT_VNIS, " \
	"SLINGSHOT_DEVICES and SLINGSHOT_SVC_IDS."

/* NCCL then stops without weft, and does not say why. */
static bool job_insists(void)
{
	return parse_is_word(environment_get("NCCL_NET") ?: "", "weft");
}

static void explain_absence(hwloc_topology_t topology)
{
	const char *wanted = environment_get("FI_PROVIDER");
	struct grant grant = grant_find();
	int version = fabric_library_version();

	if (grant.provider && grant.error)
		finding_warn(FINDING_NODE_DENIED, "this job has %s, but may not open it: %s.",
			     grant.node, strerror(grant.error));
	else if (grant.provider)
		finding_warn(FINDING_NIC_NOT_LISTED,
			     "this job has %s, but libfabric %d.%d lists no usable %s NIC for "
			     "FI_PROVIDER=\"%.64s\".%s",
			     grant.node, version / 100, version % 100, grant.provider,
			     wanted ? wanted : "",
			     strcmp(grant.provider, "cxi") ? "" : SLINGSHOT_ADVICE);
	else if ((!wanted || grant_is_asked_for()) && topology && topology_has_efa_card(topology))
		finding_warn(FINDING_NOT_GRANTED, "this host has an EFA card, but this job was "
						  "given no /dev/infiniband/uverbs* for it.");
	else if (grant_is_asked_for() && !has_card)
		finding_warn(
			FINDING_NO_SUCH_PROVIDER,
			"FI_PROVIDER=\"%.64s\" asks for a card that this host does not have, so "
			"NCCL is left to its own network, such as sockets.",
			wanted);
	else if (wanted)
		finding_warn(FINDING_NO_SUCH_PROVIDER,
			     "libfabric has no usable NIC for FI_PROVIDER=\"%.64s\". weft works "
			     "over efa, cxi, verbs and tcp.",
			     wanted);
	else
		finding_log(
			job_insists() ? LOG_WARNING : LOG_NOTE, __FILE__, __LINE__, FINDING_NO_NIC,
			"no EFA or Slingshot NIC was found, and FI_PROVIDER asks for no other.");
}

static enum status probe(struct host *host, const struct gpu_scope *gpu)
{
	struct provider *provider = &host->provider;
	struct rail *rail = host->settings.failover && provider->is_efa_direct
				    ? provider_first_working_rail(provider)
				    : provider->rails;
	int error = rail_acquire(rail);

	if (!error) {
		error = provider_probe(provider, rail, host->settings.protocol);
		if (!error && gpu)
			host->gpu_access = gpu_access_probe(rail, gpu, host->settings.dmabuf);
		rail_release(rail);
	}
	if (error) {
		finding_warn(FINDING_NIC_UNUSABLE, "cannot open %s (provider %s): %s.%s%s",
			     rail->name, provider->name, fabric_error_text(error),
			     text_of_locked_memory(error).text,
			     provider->is_cxi ? SLINGSHOT_ADVICE : "");
		return STATUS_SYSTEM;
	}
	if (host->settings.protocol == PROTOCOL_WRITE && provider->protocol != PROTOCOL_WRITE) {
		log_warn("WEFT_PROTOCOL=write cannot work on provider %s, which does not tell a "
			 "receiver how much was written. Fix: unset WEFT_PROTOCOL.",
			 provider->name);
		return STATUS_USAGE;
	}
	return STATUS_OK;
}

/* libfabric probes the GPU too, and without a context would leave one behind on the first GPU. */
static enum status find_provider(struct host *host, hwloc_topology_t topology)
{
	struct gpu_scope scope;
	const char *no_gpu = gpu_load();
	enum status status = STATUS_SYSTEM;

	if (!no_gpu)
		no_gpu = gpu_enter(&scope, GPU_ANY);
	host->has_gpu = !no_gpu;
	host->gpu_access = (struct gpu_access){ .reason = no_gpu };

	int error = provider_discover(&host->provider, &host->settings, !no_gpu);

	has_no_nic = error == -ENODATA;
	if (has_no_nic)
		explain_absence(topology);
	else if (error)
		finding_warn(FINDING_START_UP_FAILED, "libfabric cannot list its NICs: %s.",
			     fabric_error_text(error));
	else
		status = probe(host, no_gpu ? NULL : &scope);
	if (!no_gpu)
		gpu_leave(&scope);
	return status;
}

static bool cuts_words(const char *size_variable)
{
	const char *size = environment_get(size_variable);

	return size && strtoul(size, NULL, 0) % sizeof(uint64_t);
}

/*
 * cxi places a message by DMA, or copies an early one in one piece. It cuts a long one only where
 * its eager part ends. So no aligned 8 bytes are torn, and LL asks for no more than that.
 */
static struct unsafe_protocols unsafe_on_cxi(void)
{
	if (cuts_words("FI_CXI_RDZV_EAGER_SIZE") || cuts_words("FI_CXI_RDZV_THRESHOLD"))
		return (struct unsafe_protocols){ ALLOWS_LL | ALLOWS_LL128,
						  "a size in FI_CXI_RDZV_* is no multiple of 8" };
	return (struct unsafe_protocols){
		ALLOWS_LL128, "Slingshot does not promise to write 128 bytes at a time"
	};
}

/* NULL where LL and LL128 are both safe. */
static const char *reason_for_simple(const struct provider *provider,
				     const struct instance *instance)
{
	/* As with NCCL's own sockets: host memory only, for which NCCL chooses no LL128. */
	if (provider->is_software)
		return NULL;
	if (provider->protocol == PROTOCOL_TAGGED)
		return "tagged messages may be copied in any order";
	if (!provider->writes_natively)
		return "libfabric emulates this NIC's writes";
	if (provider->keeps_line_order || (provider->is_efa && instance->writes_in_line_order))
		return NULL;
	return "the NIC does not promise to write 128 bytes at a time";
}

static struct unsafe_protocols find_unsafe_protocols(const struct provider *provider,
						     const struct instance *instance)
{
	if (provider->is_cxi)
		return unsafe_on_cxi();

	const char *reason = reason_for_simple(provider, instance);

	return (struct unsafe_protocols){ reason ? ALLOWS_LL | ALLOWS_LL128 : 0, reason };
}

enum finding host_gpudirect_finding(const struct host *host)
{
	if (!host->has_gpu)
		return FINDING_NO_CUDA;
	return host->provider.reaches_gpu ? FINDING_NO_GPUDIRECT : FINDING_LIBFABRIC_WITHOUT_CUDA;
}

static void summarize_gpu_access(const struct host *host)
{
	struct gpu_access access = host->gpu_access;

	if (gpu_access_works(access))
		log_note("GPU memory is registered %s.",
			 access.by_dmabuf ? "by dma-buf" : "as peer memory");
	else
		log_note("only host memory is offered: %s.", access.reason);
}

static void summarize(const struct host *host)
{
	const struct provider *provider = &host->provider;

	/* AWS's health check searches the log for the first four words. */
	log_note("Selected Provider is %s (%d NIC%s; " PACKAGE_STRING ", libfabric %d.%d)",
		 provider->name, provider->rail_count, provider->rail_count == 1 ? "" : "s",
		 fabric_library_version() / 100, fabric_library_version() % 100);
	log_note("libfabric is %s.", fabric_library_path());
	for (int i = 0; i < host->device_count; i++) {
		const struct device *device = &host->devices[i];

		log_note("device %d (%s): provider %s, fabric %s, protocol %s, %d rail%s, %d Gb/s",
			 i, device->name, provider->name, provider->fabric,
			 protocol_name(provider->protocol), device->rail_count,
			 device->rail_count == 1 ? "" : "s", device->speed / 1000);
	}
	summarize_gpu_access(host);
	if (host->settings.failover && !provider_can_fail_over(provider))
		log_warn("WEFT_FAILOVER=1 has no effect on provider %s, fabric %s, with the %s "
			 "protocol. It needs the write protocol on efa-direct: libfabric 2.1 or "
			 "newer, on a p5 or later.",
			 provider->name, provider->fabric, protocol_name(provider->protocol));
}

static enum status read_settings(struct settings *settings)
{
	static pthread_once_t reviewed = PTHREAD_ONCE_INIT;

	pthread_once(&reviewed, settings_review_names);

	enum status status = settings_load(settings);

	fatal_configure(settings);
	return status;
}

/* The facts of the instance type, as far as no setting overrides them. */
static void identify(struct host *host)
{
	static struct instance instance;
	const struct settings *settings = &host->settings;

	if (settings->instance[0]) {
		snprintf(host->instance_name, sizeof(host->instance_name), "%s",
			 instance_without_prefix(settings->instance));
		text_to_lower_case(host->instance_name);
	} else {
		instance_read_name(host->instance_name, sizeof(host->instance_name));
	}
	instance = *instance_named(host->instance_name);
	if (settings->near_nics_only != SETTING_AUTO)
		instance.prefers_near_nics = settings->near_nics_only;
	host->instance = &instance;
}

static enum status allow_forks(void)
{
	struct utsname kernel;
	const char *assignment = uname(&kernel) ? NULL : defaults_for_forks(kernel.release);

	if (!assignment || !grant_find().provider || environment_publish(assignment))
		return STATUS_OK;
	log_warn("cannot set %s: out of memory.", assignment);
	return STATUS_SYSTEM;
}

static float latency_of(const struct host *host)
{
	if (host->settings.latency_us != SETTING_AUTO)
		return (float)host->settings.latency_us;
	return host->provider.is_efa ? host->instance->latency_us : 0;
}

/* Where nobody expects weft to carry the job, a missing library is no reason for a warning. */
static bool has_library(const char *problem, enum finding finding, const char *name)
{
	if (problem &&
	    (grant_find().provider || has_card || environment_get("FI_PROVIDER") || job_insists()))
		finding_warn(finding, "cannot load %s: %s.", name, problem);
	else if (problem)
		finding_note(finding, "cannot load %s: %s.", name, problem);
	return !problem;
}

static enum status discover(struct host *host)
{
	enum status status = read_settings(&host->settings);
	hwloc_topology_t topology;

	if (!status)
		status = allow_forks();
	if (status)
		return status;
	if (topology_library_load())
		has_card = bus_has_card();
	if (!has_library(topology_library_load(), FINDING_NO_HWLOC, "hwloc")) {
		has_library(fabric_library_load(), FINDING_NO_LIBFABRIC, "libfabric");
		return STATUS_SYSTEM;
	}
	identify(host);
	if (!topology_load(&topology, NULL)) {
		log_warn("hwloc cannot read the PCI tree (%m), so every NIC is a device of its "
			 "own.");
		topology = NULL;
	}
	has_card = topology && (topology_has_efa_card(topology) || topology_has_cxi_card(topology));
	status = has_library(fabric_library_load(), FINDING_NO_LIBFABRIC, "libfabric")
			 ? find_provider(host, topology)
			 : STATUS_SYSTEM;
	if (!status)
		status = tuning_load(&host->settings, host->instance_name, host->provider.is_efa);
	if (!status)
		status = devices_make(host, topology);
	if (topology)
		hwloc_topology_destroy(topology);
	if (status) {
		provider_destroy(&host->provider);
		return status;
	}

	host->latency_us = latency_of(host);
	host->unsafe_protocols = find_unsafe_protocols(&host->provider, host->instance);
	summarize(host);
	return STATUS_OK;
}

enum status host_discover(void)
{
	enum status status = STATUS_OK;

	pthread_mutex_lock(&discovery_lock);
	if (!host_get())
		status = has_no_nic ? STATUS_SYSTEM : discover(&this_host);
	if (!status)
		atomic_store(&discovered, &this_host);
	pthread_mutex_unlock(&discovery_lock);
	return status;
}

bool host_must_not_fall_back(void)
{
	struct grant grant = grant_find();
	/*
	 * Images set FI_PROVIDER on any host. But a card with no device at all has lost its driver.
	 */
	bool has_dead_card = grant_is_asked_for() && has_card && !grant.is_withheld;

	return !this_host.settings.fallback && (grant.provider || has_dead_card);
}

/* NCCL keeps its signals in GPU memory, so without GPUDirect every window would fail. */
const char *host_why_no_rma(const struct host *host)
{
	const struct provider *provider = &host->provider;

	if (!host->settings.rma)
		return "WEFT_RMA is 0";
	if (!provider->is_efa && !provider->is_software)
		return "they need the provider efa or tcp";
	if (provider->protocol != PROTOCOL_WRITE || !provider->writes_natively)
		return "they need the write protocol, and a NIC that can write";
	if (host->settings.rma == SETTING_AUTO && host->has_gpu &&
	    !gpu_access_works(host->gpu_access))
		return "the NIC does not reach GPU memory. WEFT_RMA=1 offers them for host memory";
	return NULL;
}
