#include "nccl/variables.h"

#include <dlfcn.h>

#include "base/environment.h"
#include "base/log.h"
#include "nccl/topology_file.h"
#include "nccl/tuner_variable.h"
#include "platform/defaults.h"
#include "platform/protocols.h"

/* 0 if that is unknown. Python loads NCCL privately, so only its own handle finds the symbol. */
static int nccl_version(nccl_logger logger)
{
	Dl_info caller;
	void *library = logger && dladdr((void *)logger, &caller)
				? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
				: NULL;
	int version = 0;

	if (!library)
		return 0;

	enum nccl_result (*get_version)(int *) = dlsym(library, "ncclGetVersion");

	if (get_version)
		get_version(&version);
	dlclose(library);
	return version;
}

static size_t list_for_process(const struct host *host, nccl_logger logger,
			       const char **assignments)
{
	const char *topology = topology_file_assignment(host);
	const char *tuner = tuner_variable_assignment(nccl_version(logger));
	size_t count = 0;

	if (host->provider.is_efa) {
		const struct platform platform = {
			.instance_name = host->instance_name,
			.nccl_version = nccl_version(logger),
			.groups_nics = host->provider.protocol == PROTOCOL_WRITE,
		};

		count = defaults_missing(&platform, assignments);
	}
	if (topology)
		assignments[count++] = topology;
	if (tuner)
		assignments[count++] = tuner;
	return count;
}

enum status variables_publish(const struct host *host, nccl_logger logger)
{
	static bool has_published;
	const char *assignments[MAX_DEFAULTS + 3];
	size_t count = has_published ? 0 : list_for_process(host, logger, assignments);
	const char *protocols = host->disorder ? protocols_assignment(host->disorder) : NULL;

	assignments[count] = protocols;
	if (!environment_publish_all(assignments, count + (protocols != NULL))) {
		log_warn("cannot set NCCL's variables: out of memory.");
		return STATUS_SYSTEM;
	}
	has_published = true;
	for (size_t i = 0; i < count; i++)
		log_note("set %s.", assignments[i]);
	if (protocols)
		log_note("set %s, since %s.", protocols, host->disorder);
	return STATUS_OK;
}
