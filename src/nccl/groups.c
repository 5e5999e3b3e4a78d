#include "nccl/groups.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/log.h"
#include "host/host.h"
#include "nccl/context.h"
#include "nccl/names.h"
#include "nccl/plugin.h"

struct rma_instance {
	uint64_t comm_id; /* the same for all of a communicator's */
};

struct entry {
	struct list link;
	struct group *group;
	const struct rma_instance *instance;
	uint64_t comm_id;
	uint64_t listener; /* an id, since NCCL may close it after its group; 0 once connected */
	pid_t process;     /* a forked child must leave its parent's groups alone */
	bool drops_errors; /* NCCL may not pass them on, as for the host calls */
};

/* Taken before a lane's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list entries = { &entries, &entries };

bool groups_are_offered(void)
{
	return plugin_is_the_network() && !host_why_no_rma(host_get());
}

enum nccl_result groups_init(void **opened, uint64_t comm_id, nccl_logger logger)
{
	static atomic_bool has_explained;

	*opened = NULL;
	if (!network_name_is_wanted() || plugin_init(logger, 11) || !plugin_is_the_network())
		return NCCL_INVALID_USAGE;
	if (!groups_are_offered()) {
		if (!atomic_exchange(&has_explained, true))
			log_note("one-sided operations are not offered: %s.",
				 host_why_no_rma(host_get()));
		return NCCL_INVALID_USAGE;
	}

	struct rma_instance *instance = malloc(sizeof(*instance));

	if (!instance) {
		log_warn("cannot offer one-sided operations: out of memory.");
		return NCCL_SYSTEM_ERROR;
	}
	instance->comm_id = comm_id;
	*opened = instance;
	return NCCL_SUCCESS;
}

typedef bool entry_test(const struct entry *entry, const void *wanted);

static bool has_group(const struct entry *entry, const void *group)
{
	return entry->group == group;
}

static bool has_instance(const struct entry *entry, const void *instance)
{
	return instance && entry->instance == instance;
}

static bool has_listener(const struct entry *entry, const void *listener)
{
	return listener && entry->listener == (uintptr_t)listener;
}

/* With the lock. */
static struct entry *find(entry_test *matches, const void *wanted)
{
	list_for_each(node, &entries)
		if (matches(owner_of(node, struct entry, link), wanted))
			return owner_of(node, struct entry, link);
	return NULL;
}

/* Returns whether there was one. */
static bool close_one(entry_test *matches, const void *wanted)
{
	pthread_mutex_lock(&lock);

	struct entry *entry = find(matches, wanted);

	if (entry)
		list_remove(&entry->link);
	pthread_mutex_unlock(&lock);
	if (!entry)
		return false;
	fatal_note_close(entry->group);
	group_close(entry->group);
	free(entry);
	return true;
}

enum nccl_result groups_close(void *group)
{
	close_one(has_group, group);
	return NCCL_SUCCESS;
}

enum nccl_result groups_close_listen(void *listen_comm)
{
	close_one(has_listener, listen_comm);
	return NCCL_SUCCESS;
}

/* A failed set-up leaves groups open, and by now NCCL has freed their abort flag. */
enum nccl_result groups_finalize(void *instance)
{
	pthread_mutex_lock(&lock);
	list_for_each(node, &entries) {
		const struct entry *entry = owner_of(node, struct entry, link);

		if (has_instance(entry, instance))
			group_forget_abort_flag(entry->group);
	}
	pthread_mutex_unlock(&lock);
	while (close_one(has_instance, instance))
		;
	free(instance);
	return NCCL_SUCCESS;
}

/*
 * Programs exit with communicators open. Ranks that are still at work would take that for a death,
 * which is right only if the program says that it has failed.
 */
static void leave_at_exit(int exit_status, void *unused)
{
	if (exit_status || pthread_mutex_trylock(&lock))
		return;
	list_for_each(node, &entries) {
		const struct entry *entry = owner_of(node, struct entry, link);

		if (entry->process == getpid())
			group_leave(entry->group);
	}
	pthread_mutex_unlock(&lock);
}

static void hook_exit(void)
{
	on_exit(leave_at_exit, NULL);
}

/* NCCL 2.29.7 calls init only for its first communicator, and passes NULL for the others. */
enum nccl_result groups_listen(void *opened, int index, void *handle, void **listen_comm)
{
	static pthread_once_t hooked = PTHREAD_ONCE_INIT;
	const struct rma_instance *instance = opened;

	*listen_comm = NULL;
	if (!handle || !groups_are_offered())
		return plugin_refuse("listen", "a context or a handle");
	if (!plugin_device(index))
		return NCCL_INVALID_ARGUMENT;

	struct entry *entry = malloc(sizeof(*entry));

	if (!entry) {
		log_warn("cannot start one-sided operations: out of memory.");
		return NCCL_SYSTEM_ERROR;
	}
	*entry = (struct entry){ .instance = instance,
				 .comm_id = instance ? instance->comm_id : context_new_id(),
				 .listener = context_new_id(),
				 .process = getpid() };

	enum status status =
		group_open(&host_get()->devices[index], entry->comm_id, handle, &entry->group);

	if (status) {
		free(entry);
		return result_of(status);
	}
	*listen_comm = (void *)(uintptr_t)entry->listener;
	pthread_once(&hooked, hook_exit);
	pthread_mutex_lock(&lock);
	list_append(&entries, &entry->link);
	pthread_mutex_unlock(&lock);
	return NCCL_SUCCESS;
}

enum nccl_result groups_connect(void *instance, void *handles[], int ranks, int rank,
				void *listen_comm, void **connected, volatile uint32_t *aborted)
{
	pthread_mutex_lock(&lock);

	struct entry *entry = find(has_listener, listen_comm);
	struct group *group = entry ? entry->group : NULL;

	if (entry) {
		entry->listener = 0;
		/* Only for the host calls does NCCL pass something other than what listen got. */
		entry->drops_errors = instance != entry->instance;
	}
	pthread_mutex_unlock(&lock);
	*connected = NULL;
	if (!group)
		return plugin_refuse("connect", "a listener that is open and unused");

	enum status status = group_connect(group, handles, ranks, rank, aborted);

	if (status)
		groups_close(group);
	else
		*connected = group;
	return result_of(status);
}

void groups_expect_dropped_errors(void *group)
{
	pthread_mutex_lock(&lock);

	struct entry *entry = find(has_group, group);

	if (entry)
		entry->drops_errors = true;
	pthread_mutex_unlock(&lock);
}

enum nccl_result groups_report(struct group *group)
{
	pthread_mutex_lock(&lock);

	struct entry *entry = find(has_group, group);
	bool is_dropped = entry && entry->drops_errors && group_has_failed(group);
	enum status status = group_explain(group, is_dropped ? fatal_countdown_notice() : "");

	if (is_dropped) {
		entry->drops_errors = false;
		fatal_start_countdown(group);
	}
	pthread_mutex_unlock(&lock);
	return result_of(status);
}

/* NCCL 2.30.3 and 2.30.4 pass a pointer of their own. Then a failure of any group counts. */
enum nccl_result groups_query_last_error(void *context, bool *failed)
{
	*failed = false;
	pthread_mutex_lock(&lock);

	const struct entry *asked = find(has_group, context);

	list_for_each(node, &entries) {
		struct entry *entry = owner_of(node, struct entry, link);

		if (!group_has_failed(entry->group) || (asked && entry->comm_id != asked->comm_id))
			continue;
		*failed = true;
		group_explain(entry->group, "");
		/* The program has been told after all. */
		entry->drops_errors = false;
		fatal_note_close(entry->group);
	}
	pthread_mutex_unlock(&lock);
	return NCCL_SUCCESS;
}
