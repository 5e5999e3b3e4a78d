#include "nccl/plugin.h"

#include <assert.h>
#include <stdlib.h>

#include "base/environment.h"
#include "base/fatal.h"
#include "base/identity.h"
#include "base/log.h"
#include "host/host.h"
#include "host/stats_file.h"
#include "nccl/alias.h"
#include "nccl/context.h"
#include "nccl/journal.h"
#include "nccl/logger.h"
#include "nccl/names.h"
#include "nccl/placeholder.h"
#include "nccl/variables.h"

static_assert((int)STATUS_SYSTEM == NCCL_SYSTEM_ERROR &&
		      (int)STATUS_ARGUMENT == NCCL_INVALID_ARGUMENT &&
		      (int)STATUS_USAGE == NCCL_INVALID_USAGE &&
		      (int)STATUS_REMOTE == NCCL_REMOTE_ERROR,
	      "result_of");

static atomic_bool is_usable;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct caller caller; /* constant once weft is usable */
static bool has_served;

/*
 * Discovery opens no queue and registers no host memory, so a low limit on locked memory shows only
 * at the first connection. That is too late for a job that would rather fall back.
 */
static enum status try_listening(struct device *device)
{
	const struct communicator communicator = { .id = context_new_id() };
	uint64_t listener;
	char handle[NCCL_HANDLE_SIZE];
	enum status status = listener_open(&communicator, device, &handle, &listener);

	if (!status)
		listener_close(listener);
	return status;
}

static void check_gpudirect(const struct host *host)
{
	uint64_t is_expected = host->settings.expect_gpudirect;

	if (is_expected == SETTING_AUTO)
		is_expected = host->provider.is_efa && host->instance->needs_gpudirect;
	if (is_expected && !gpu_access_works(host->gpu_access))
		finding_warn(host_gpudirect_finding(host), GPUDIRECT_LOST, host->gpu_access.reason);
}

/* For a mode that no plugin offers, NCCL itself only gives NULL windows. */
static void check_gin_type(const struct host *host)
{
	enum { PROXY = 2 };
	const char *text = environment_get("NCCL_GIN_TYPE");

	if (text && strtol(text, NULL, 0) > PROXY && !host_why_no_rma(host))
		log_warn("NCCL_GIN_TYPE=%.16s asks for a mode in which the GPU rings the NIC, "
			 "which weft "
			 "does not have. Windows will be NULL. Fix: set NCCL_GIN_TYPE=2.",
			 text);
}

/* AWS's image and cluster tests look for the start of this line, with aws-ofi-nccl's prefix. */
static void announce_as_ofi(const struct provider *provider)
{
	logger_note_as(
		"NET/OFI",
		"Selected provider is %s, fabric is %s (found %d nics). This is " PACKAGE_STRING
		", in place of aws-ofi-nccl, as network %s.",
		provider->name, provider->fabric, provider->rail_count, network_name);
}

/* Prepares NCCL for a communicator over weft. */
static enum status serve(const struct host *host)
{
	enum status status = variables_publish(host, caller);

	if (status)
		return status;
	/* Each time, since a forked child needs its own. */
	identity_read();
	stats_file_open(host);
	journal_note_settings(host, caller);
	if (has_served)
		return STATUS_OK;
	has_served = true;
	check_gpudirect(host);
	check_gin_type(host);
	if (host->settings.compare)
		context_read_job_settings(host);
	if (names_are_borrowed())
		announce_as_ofi(&host->provider);
	return STATUS_OK;
}

static enum status prepare(const struct host *host)
{
	enum status status = STATUS_OK;

	if (!atomic_load(&is_usable) && host->settings.fallback)
		status = try_listening(&host->devices[0]);
	if (!status)
		status = network_name_is_wanted() ? serve(host)
						  : variables_publish_ahead(host, caller);
	if (!status)
		atomic_store(&is_usable, true);
	return status;
}

static enum status start(void)
{
	enum status status = host_discover();

	if (!status)
		status = prepare(host_get());
	if (!status || !host_must_not_fall_back())
		return status;
	placeholder_install(status);
	return STATUS_OK;
}

enum nccl_result plugin_init(nccl_logger logger, int interface)
{
	pthread_mutex_lock(&lock);
	if (!atomic_load(&is_usable))
		caller = caller_identify(logger, interface);
	logger_attach(logger, caller.version);

	enum status status = placeholder_device() ? STATUS_OK : start();

	pthread_mutex_unlock(&lock);
	if (!status)
		alias_open();
	return result_of(status);
}

enum nccl_result plugin_serve(void)
{
	if (!atomic_load(&is_usable) || placeholder_device())
		return NCCL_SUCCESS;
	pthread_mutex_lock(&lock);

	enum status status = serve(host_get());

	pthread_mutex_unlock(&lock);
	return result_of(status);
}

bool plugin_must_watch_for_ll(void)
{
	return atomic_load(&is_usable) && variables_may_not_stop_ll(host_get());
}

enum nccl_result plugin_refuse_ll(void)
{
	static atomic_bool has_warned;

	if (!atomic_exchange(&has_warned, true))
		log_warn("NCCL has chosen LL or LL128, which could give wrong results here, as %s. "
			 "Fix: set NCCL_PROTO=simple and NCCL_P2P_LL_THRESHOLD=0 before the first "
			 "communicator, and in NCCL's environment plugin if there is one.%s",
			 host_get()->unsafe_protocols.reason,
			 caller.likely_version < 22800 ? fatal_countdown_notice() : "");
	fatal_error();
	if (caller.likely_version < 22800)
		fatal_start_countdown(NULL);
	return NCCL_INVALID_USAGE;
}

bool plugin_is_the_network(void)
{
	return atomic_load(&is_usable) && !placeholder_device() && network_name_is_wanted();
}

/* For calls whose failure NCCL has no way around. */
static enum nccl_result fatal_result_of(enum status status)
{
	if (status)
		fatal_error();
	return result_of(status);
}

enum nccl_result plugin_refuse(const char *call, const char *what)
{
	log_warn("%s was called without %s.", call, what);
	return fatal_result_of(STATUS_ARGUMENT);
}

enum nccl_result plugin_devices(int *count)
{
	const struct host *host = host_get();

	*count = placeholder_device() ? 1 : host ? host->device_count : 0;
	return NCCL_SUCCESS;
}

static bool has_device(int index)
{
	int count;

	plugin_devices(&count);
	if (index >= 0 && index < count)
		return true;
	log_warn("there is no device %d: this process has %d, counted from 0. All processes of a "
		 "host must see the same NICs.",
		 index, count);
	return false;
}

const struct device *plugin_device(int index)
{
	if (!has_device(index))
		return NULL;
	return placeholder_device() ? placeholder_device() : &host_get()->devices[index];
}

static enum status find_usable(int index, struct device **device)
{
	if (placeholder_device())
		return placeholder_refuse();
	if (!has_device(index))
		return STATUS_ARGUMENT;
	*device = &host_get()->devices[index];
	return STATUS_OK;
}

enum nccl_result plugin_listen(const struct communicator *communicator, int index, void *handle,
			       void **listen_comm)
{
	*listen_comm = NULL;
	if (!communicator || !handle)
		return plugin_refuse("listen", "a context or a handle");

	struct device *device = NULL;
	uint64_t listener = 0;
	enum status status = find_usable(index, &device);

	if (!status)
		status = listener_open(communicator, device, handle, &listener);
	if (!status)
		journal_note_receiver(communicator->nccl_id);
	*listen_comm = (void *)(uintptr_t)listener;
	return fatal_result_of(status);
}

enum nccl_result plugin_connect(const struct communicator *communicator, int index, void *handle,
				void **send_comm)
{
	*send_comm = NULL;
	if (!communicator || !handle)
		return plugin_refuse("connect", "a context or a handle");

	struct device *device = NULL;
	struct connection *connection = NULL;
	enum status status = find_usable(index, &device);

	if (!status)
		status = transport_connect(communicator, device, handle, &connection);
	*send_comm = connection;
	return fatal_result_of(status);
}

enum nccl_result plugin_accept(void *listen_comm, void **recv_comm)
{
	struct connection *connection = NULL;
	enum nccl_result result =
		listen_comm ? fatal_result_of(listener_accept((uintptr_t)listen_comm, &connection))
			    : plugin_refuse("accept", "a listener");

	*recv_comm = connection;
	return result;
}

/* After a failed set-up NCCL closes and deregisters what it never got. */
enum nccl_result plugin_close(void *comm)
{
	fatal_note_close(comm);
	if (comm)
		connection_close(comm);
	return NCCL_SUCCESS;
}

enum nccl_result plugin_close_listen(void *listen_comm)
{
	listener_close((uintptr_t)listen_comm);
	return NCCL_SUCCESS;
}

enum nccl_result plugin_deregister(void *comm, void *mhandle)
{
	if (!mhandle)
		return NCCL_SUCCESS;
	return comm ? result_of(transport_deregister(comm, (uintptr_t)mhandle))
		    : plugin_refuse("deregMr", "a connection");
}

enum nccl_result plugin_register(void *comm, void *data, size_t size, int type, uint64_t offset,
				 int fd, void **mhandle)
{
	struct region_request request = {
		.start = data,
		.length = size,
		.on_gpu = type == NCCL_PTR_CUDA,
		.dmabuf = fd < 0 ? NO_DMABUF : fd,
		.dmabuf_offset = offset,
	};
	uint64_t id;

	*mhandle = NULL;
	if (!comm || (type != NCCL_PTR_HOST && type != NCCL_PTR_CUDA))
		return plugin_refuse("regMr", comm ? "a valid memory type" : "a connection");

	enum status status = transport_register(comm, &request, &id);

	*mhandle = (void *)(uintptr_t)id;
	return result_of(status);
}
