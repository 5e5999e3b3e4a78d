#include "nccl/context.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/log.h"
#include "tuner/tuning.h"

static atomic_uint_fast64_t last_communicator;
static atomic_bool has_dropped_tuner;
static struct terms first_terms; /* constant once the first init has returned */

uint64_t context_new_id(void)
{
	return atomic_fetch_add(&last_communicator, 1) + 1;
}

void context_read_terms(const struct host *host)
{
	terms_read(&first_terms, (unsigned int)host->latency_us, tuning_hash());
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

struct communicator context_of_thread(int version, const struct nccl_comm_config *config)
{
	static _Thread_local uint64_t id; /* Unlike a thread's own id, never used again. */

	if (!id) {
		id = context_new_id();
		fatal_stop_countdown();
	}

	/* NCCL 2.20 to 2.23 resume after a send that its receive cut short. */
	struct communicator communicator = {
		.id = id,
		.traffic_class = traffic_class_of(config),
		.drops_errors = version == 6 || version == 10,
		.exact_sizes = version < 9,
		.terms = first_terms,
	};

	if (atomic_load(&has_dropped_tuner))
		terms_drop_tuner(&communicator.terms);
	return communicator;
}

enum nccl_result context_open(void **context, const struct nccl_comm_config *config)
{
	struct communicator *communicator = malloc(sizeof(*communicator));

	if (!communicator) {
		log_warn("cannot start a communicator: out of memory.");
		return NCCL_SYSTEM_ERROR;
	}
	*communicator = (struct communicator){
		.id = context_new_id(),
		.traffic_class = traffic_class_of(config),
		.ends_explicitly = true,
		.terms = first_terms,
	};
	terms_refresh(&communicator->terms);
	*context = communicator;
	return NCCL_SUCCESS;
}

enum nccl_result context_close(void *context)
{
	const struct host *host = host_get();

	/* Some releases finalize after a failed init. */
	for (int i = 0; context && host && i < host->device_count; i++)
		communicator_end(context, &host->devices[i]);
	free(context);
	return NCCL_SUCCESS;
}
