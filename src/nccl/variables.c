#include "nccl/variables.h"

#include <dlfcn.h>

#include "base/environment.h"
#include "base/log.h"
#include "nccl/names.h"
#include "nccl/topology_file.h"
#include "nccl/tuner_variable.h"
#include "platform/defaults.h"
#include "platform/protocols.h"

enum { MAX_ASSIGNMENTS = MAX_DEFAULTS + 2 + MAX_RESTRICTIONS };

/* Earlier releases call init even for a communicator that names another network. */
enum { FIRST_TO_SKIP_INIT = 22807 };

static size_t list_defaults(const struct host *host, struct caller caller, const char **assignments)
{
	const struct platform platform = {
		.instance_name = host->instance_name,
		.nccl_version = caller.version,
		.groups_nics = host->provider.protocol == PROTOCOL_WRITE,
	};
	/* Sizes that NCCL no longer reads would only mislead the comparison with peers. */
	bool is_late =
		caller.likely_version >= FIRST_TO_SKIP_INIT && network_name_was_passed_over();

	return host->provider.is_efa && !is_late ? defaults_missing(&platform, assignments) : 0;
}

static size_t list_for_process(const struct host *host, struct caller caller,
			       const char **assignments)
{
	const char *topology = topology_file_assignment(host);
	const char *tuner = tuner_variable_assignment(caller.version);
	size_t count = list_defaults(host, caller, assignments);

	if (topology)
		assignments[count++] = topology;
	if (tuner)
		assignments[count++] = tuner;
	return count;
}

/* Those from `defaults` on restrict the protocols. */
static enum status publish(const struct host *host, const char **assignments, size_t defaults,
			   size_t count)
{
	if (!environment_publish_all(assignments, count)) {
		log_warn("cannot set NCCL's variables: out of memory.");
		return STATUS_SYSTEM;
	}
	for (size_t i = 0; i < defaults; i++)
		log_note("set %s.", assignments[i]);
	for (size_t i = defaults; i < count; i++)
		log_note("set %s, since %s.", assignments[i], host->unsafe_protocols.reason);
	return STATUS_OK;
}

enum status variables_publish(const struct host *host, struct caller caller)
{
	static bool has_published;
	const char *assignments[MAX_ASSIGNMENTS];
	size_t count = has_published ? 0 : list_for_process(host, caller, assignments);
	size_t more = protocols_restrict(host->unsafe_protocols, caller.likely_version,
					 assignments + count);
	enum status status = publish(host, assignments, count, count + more);

	has_published |= !status;
	return status;
}

enum status variables_publish_ahead(const struct host *host, struct caller caller)
{
	if (caller.likely_version >= FIRST_TO_SKIP_INIT)
		return STATUS_OK;

	const char *assignments[MAX_ASSIGNMENTS];
	size_t count = list_defaults(host, caller, assignments);

	return publish(
		host, assignments, count,
		count + protocols_restrict_ahead(host->unsafe_protocols, assignments + count));
}

/* From 2.28.7 on, such a plugin answers NCCL's look-ups in place of the environment. */
static bool has_environment_plugin(void)
{
	void *library = dlopen("libnccl-env.so", RTLD_LAZY | RTLD_NOLOAD);

	if (library)
		dlclose(library);
	return library || environment_get("NCCL_ENV_PLUGIN");
}

/* NCCL reads NCCL_P2P_LL_THRESHOLD once, perhaps for an earlier communicator over sockets. */
bool variables_may_not_stop_ll(const struct host *host)
{
	return host->unsafe_protocols.unsafe & ALLOWS_LL &&
	       (protocols_p2p_may_use_ll() || has_environment_plugin());
}
