#include "nccl/context.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/log.h"
#include "tuner/tuning.h"

static atomic_uint_fast64_t last_communicator;
static atomic_bool has_dropped_tuner;
static struct job_settings first_job_settings; /* constant once the first init has returned */

/* A context's salt is its communicator's id over its traffic class. */
enum { CLASS_BITS = 2, SALT_BITS = 63 - SLOTS_INDEX_BITS };

struct record {
	uint64_t nccl_id;
	struct job_settings job_settings;
};

static struct {
	pthread_mutex_t lock;
	struct slots records; /* of those that are not finalized */
} contexts = { .lock = PTHREAD_MUTEX_INITIALIZER };

static pthread_key_t exit_hook;
static bool has_exit_hook;
static _Thread_local uint64_t thread_id; /* Unlike a thread's own id, never used again. */

uint64_t context_new_id(void)
{
	return atomic_fetch_add(&last_communicator, 1) + 1;
}

void context_read_job_settings(const struct host *host)
{
	job_settings_read(&first_job_settings, (unsigned int)host->latency_us, tuning_hash());
}

void context_drop_tuner(void)
{
	atomic_store(&has_dropped_tuner, true);
}

static enum traffic_class traffic_class_of(const struct nccl_comm_config *config)
{
	int value = config ? config->traffic_class : NCCL_UNDEFINED;

	return value > 0 && value <= TRAFFIC_SCAVENGER ? (enum traffic_class)value
						       : TRAFFIC_DEFAULT;
}

static void leave_thread(void *unused)
{
	const struct host *host = host_get();

	for (int i = 0; host && i < host->device_count; i++)
		communicators_lose_thread(thread_id, &host->devices[i]);
}

static void create_exit_hook(void)
{
	has_exit_hook = !pthread_key_create(&exit_hook, leave_thread);
}

/* 0 for a thread whose exit would go unnoticed. */
static uint64_t watch_thread(void)
{
	static pthread_once_t created = PTHREAD_ONCE_INIT;

	pthread_once(&created, create_exit_hook);
	if (!thread_id)
		thread_id = context_new_id();
	return has_exit_hook && !pthread_setspecific(exit_hook, &thread_id) ? thread_id : 0;
}

struct communicator context_of_thread(int version, const struct nccl_comm_config *config)
{
	if (!thread_id)
		fatal_note_proxy_thread();

	uint64_t thread = watch_thread();

	/* NCCL 2.20 to 2.23 resume after a send that its receive cut short. */
	struct communicator communicator = {
		.id = thread_id,
		.thread = thread,
		.traffic_class = traffic_class_of(config),
		.drops_errors = version == 6 || version == 10,
		.exact_sizes = version < 9,
		.job_settings = first_job_settings,
	};

	if (atomic_load(&has_dropped_tuner))
		job_settings_drop_tuner(&communicator.job_settings);
	return communicator;
}

enum nccl_result context_open(void **context, uint64_t nccl_id,
			      const struct nccl_comm_config *config)
{
	uint64_t salt = context_new_id() << CLASS_BITS | traffic_class_of(config);
	struct record *record = malloc(sizeof(*record));

	if (record) {
		*record = (struct record){ nccl_id, first_job_settings };
		job_settings_refresh(&record->job_settings);
		pthread_mutex_lock(&contexts.lock);
		*context = (void *)(uintptr_t)slots_add(&contexts.records, record, salt);
		pthread_mutex_unlock(&contexts.lock);
	}
	if (*context)
		return NCCL_SUCCESS;
	free(record);
	log_warn("cannot start a communicator: out of memory.");
	return NCCL_SYSTEM_ERROR;
}

/* One that is finalized has empty job settings, which agree with any. */
struct communicator context_communicator(void *context)
{
	uint64_t salt = (uintptr_t)context >> SLOTS_INDEX_BITS & ((UINT64_C(1) << SALT_BITS) - 1);
	struct communicator communicator = {
		.id = salt >> CLASS_BITS,
		.thread = watch_thread(),
		.traffic_class = (enum traffic_class)(salt % (1 << CLASS_BITS)),
		.ends_explicitly = true,
	};

	pthread_mutex_lock(&contexts.lock);

	const struct record *record = slots_find(&contexts.records, (uintptr_t)context);

	if (record) {
		communicator.nccl_id = record->nccl_id;
		communicator.job_settings = record->job_settings;
	}
	communicator.has_ended = !record;
	pthread_mutex_unlock(&contexts.lock);
	return communicator;
}

enum nccl_result context_close(void *context)
{
	const struct communicator communicator = context_communicator(context);
	const struct host *host = host_get();

	pthread_mutex_lock(&contexts.lock);

	struct record *record = slots_find(&contexts.records, (uintptr_t)context);

	if (record)
		slots_remove(&contexts.records, (uintptr_t)context);
	if (!contexts.records.used)
		slots_destroy(&contexts.records);
	pthread_mutex_unlock(&contexts.lock);
	/* Some releases finalize after a failed init. */
	for (int i = 0; record && host && i < host->device_count; i++)
		communicator_end(&communicator, &host->devices[i]);
	free(record);
	return NCCL_SUCCESS;
}
