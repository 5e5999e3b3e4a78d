#include "cli/doctor/local.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/environment.h"
#include "base/text.h"
#include "cli/doctor/one_sided.h"
#include "cli/doctor/rails.h"
#include "cli/doctor/report.h"
#include "cli/doctor/rlimits.h"
#include "cli/doctor/stage.h"
#include "cli/doctor/variables.h"
#include "fabric/library.h"
#include "host/grouping.h"
#include "platform/defaults.h"
#include "platform/protocols.h"
#include "tuner/tuning.h"

static struct efa_census efa;
static bool failure_is_explained;

/* The plugin sees only that libfabric lists no NIC. Here the layers below have been asked. */
static void explain_absence(enum finding finding, const char *seen)
{
	if (efa.on_bus && !efa.working)
		return;
	if (efa.working && !fabric_library_has("efa"))
		report_add(FINDING_NO_EFA_PROVIDER,
			   "libibverbs can use EFA, but libfabric %s (%s) has no working efa "
			   "provider.",
			   report->libfabric, fabric_library_path());
	else
		report_add(finding, "%s", seen);
}

static void take_finding(enum finding finding, const char *seen)
{
	failure_is_explained |= finding_kinds[finding].severity == SEVERITY_ERROR;
	if (finding == FINDING_NODE_DENIED || finding == FINDING_NIC_NOT_LISTED ||
	    finding == FINDING_NOT_GRANTED || finding == FINDING_NO_SUCH_PROVIDER ||
	    finding == FINDING_NO_NIC)
		explain_absence(finding, seen);
	else
		report_add(finding, "%s", seen);
}

static void take_message(enum log_level level, const char *file, int line, const char *text)
{
	if (level == LOG_WARNING)
		report_add_logged(FINDING_START_UP_WARNING, text);
}

/* What NCCL's environment would be once the plugin has started. */
static void read_job_settings(const struct host *host)
{
	const struct platform platform = { host->instance_name, report->nccl_version,
					   host->provider.protocol == PROTOCOL_WRITE };
	const char *assignments[MAX_DEFAULTS + MAX_RESTRICTIONS];
	size_t count = host->provider.is_efa ? defaults_missing(&platform, assignments) : 0;

	count += protocols_restrict(host->unsafe_protocols, report->nccl_version,
				    assignments + count);
	if (environment_publish_all(assignments, count))
		job_settings_read(&report->job_settings, (unsigned int)host->latency_us,
				  tuning_hash());
}

/* Runs the plugin's own start-up, and makes findings of all that it says. */
static const struct host *start_as_the_plugin(void)
{
	stage_begin("starting libfabric and CUDA");
	finding_set_observer(take_finding);
	log_set_sink(take_message);

	const struct host *host = host_discover() ? NULL : host_get();

	if (host)
		read_job_settings(host);
	log_set_sink(NULL);
	finding_set_observer(NULL);
	/* The last warning before a failure is its cause. */
	if (!host && !failure_is_explained && report->entry_count)
		report->entries[report->entry_count - 1].finding = FINDING_START_UP_FAILED;
	return host;
}

static void describe(const struct host *host)
{
	REPORT_SET(instance, host->instance_name);
	REPORT_SET(provider, host->provider.name);
	REPORT_SET(fabric, host->provider.fabric);
	REPORT_SET(protocol, protocol_name(host->provider.protocol));
	report->has_gpudirect = gpu_access_works(host->gpu_access);
}

static void check_age(const struct provider *provider)
{
	int version = fabric_library_version();

	if (!provider->is_efa || efa.lacks_rdma)
		return;
	if (version < 120)
		report_add(FINDING_OLD_LIBFABRIC,
			   "libfabric %s (%s) cannot register GPU memory by dma-buf.",
			   report->libfabric, fabric_library_path());
	else if (version < 201 && provider->writes_natively)
		report_add(FINDING_OLD_LIBFABRIC,
			   "libfabric %s (%s) lacks efa-direct, so every message also passes "
			   "through its own protocols.",
			   report->libfabric, fabric_library_path());
}

/* Stricter than the plugin, which warns only on instance types that are known to need it. */
static void check_gpudirect(const struct host *host)
{
	uint64_t is_expected = host->settings.expect_gpudirect;

	if (is_expected == SETTING_AUTO)
		is_expected = !host->provider.is_software && !efa.lacks_rdma;
	if (!host->has_gpu)
		report_add(FINDING_NO_CUDA, "no GPU can be used: %s.", host->gpu_access.reason);
	else if (is_expected && !gpu_access_works(host->gpu_access))
		report_add(host_gpudirect_finding(host), GPUDIRECT_LOST, host->gpu_access.reason);
}

static bool has_device_near(const struct layout *layout, hwloc_obj_t gpu)
{
	for (int i = 0; i < layout->group_count; i++)
		for (hwloc_obj_t above = gpu; above; above = above->parent)
			if (above == layout->groups[i].bridge)
				return true;
	return false;
}

/* Only the job's own GPUs count, and only where the machine puts NICs beside GPUs at all. */
static void check_gpus(const struct layout *layout)
{
	struct pci_address address;
	bool has_near_nics = layout->instance->nics > 1;

	for (int i = 0; i < layout->group_count; i++)
		has_near_nics |= layout->groups[i].bridge != NULL;
	for (int i = 0; has_near_nics && gpu_pci_address(i, address.text, sizeof(address.text));
	     i++) {
		text_to_lower_case(address.text);

		hwloc_obj_t gpu = pci_device_at(layout->topology, address.text);

		if (gpu && !has_device_near(layout, gpu))
			report_add(FINDING_GPU_WITHOUT_NIC,
				   "GPU %d (%s) has no usable NIC near it, so its traffic crosses "
				   "the CPU or another GPU.",
				   i, address.text);
	}
}

static void check_layout(const struct host *host, hwloc_topology_t topology)
{
	struct layout layout;

	if (efa.on_bus && efa.on_bus < host->instance->nics && !report_has(FINDING_MISSING_NICS))
		report_add(FINDING_MISSING_NICS, "a %s takes %d EFA cards, but this one has %d.",
			   host->instance_name, host->instance->nics, efa.on_bus);
	if (!topology || !host->has_gpu || host->provider.is_software)
		return;
	if (devices_lay_out(host, topology, &layout))
		check_gpus(&layout);
	else
		report_add(FINDING_START_UP_FAILED, "cannot list the devices: out of memory.");
	free(layout.groups);
	free(layout.nics);
}

void local_check(const void *timeout)
{
	hwloc_topology_t topology;

	stage_begin("loading libfabric");
	if (fabric_library_version())
		snprintf(report->libfabric, sizeof(report->libfabric), "%d.%d",
			 fabric_library_version() / 100, fabric_library_version() % 100);
	REPORT_SET(libfabric_path, fabric_library_path());
	stage_begin("reading the PCI tree");
	if (!topology_load(&topology, NULL))
		topology = NULL; /* The plugin's start-up warns of it. */
	efa = efa_check(topology);
	variables_check_fatal(&efa);
	rlimits_check_open_files();
	/* First, as a low limit can make all that follows fail. */
	if (efa.on_bus)
		rlimits_check_locked_memory();

	const struct host *host = start_as_the_plugin();

	if (host) {
		describe(host);
		if (!efa.on_bus && !host->provider.is_software)
			rlimits_check_locked_memory();
		check_age(&host->provider);
		check_gpudirect(host);
		check_layout(host, topology);
		variables_check_slow(host, &efa);
		rails_check_loopback(host, *(const int *)timeout);
		one_sided_check(host);
	}
	if (topology)
		hwloc_topology_destroy(topology);
}
