/* NCCL's listen, accept and closeListen. */
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "transport/api/close.h"
#include "transport/api/handle.h"
#include "transport/api/progress_thread.h"
#include "transport/conn/errors.h"
#include "transport/conn/listener.h"
#include "transport/progress/progress.h"

/* Its lock is taken last. */
static struct {
	pthread_mutex_t lock;
	struct slots ids;
	uint64_t salt;
} registry = { .lock = PTHREAD_MUTEX_INITIALIZER };

static uint64_t register_listener(struct listener *listener)
{
	pthread_mutex_lock(&registry.lock);

	uint64_t id = slots_add(&registry.ids, listener, registry.salt++);

	pthread_mutex_unlock(&registry.lock);
	return id;
}

/* NULL if it has been closed. */
static struct listener *look_up(uint64_t id, bool removes)
{
	pthread_mutex_lock(&registry.lock);

	struct listener *listener = slots_find(&registry.ids, id);

	if (listener && removes)
		slots_remove(&registry.ids, id);
	if (!registry.ids.used)
		slots_destroy(&registry.ids);
	pthread_mutex_unlock(&registry.lock);
	return listener;
}

static uint64_t create(struct lane_ref *ref, struct wire_handle *handle)
{
	struct lane *lane = ref->lane;
	struct listener *listener = calloc(1, sizeof(*listener));
	uint64_t token = listener ? slots_add(&lane->conn.listeners, listener, random_bits()) : 0;
	uint64_t id = token ? register_listener(listener) : 0;

	if (!id) {
		log_warn("cannot listen on %s: %s.", lane->device->name,
			 slots_why_full(&lane->conn.listeners));
		if (token)
			slots_remove(&lane->conn.listeners, token);
		free(listener);
		return 0;
	}
	listener->lane = lane;
	listener->communicator = &ref->communicator;
	listener->id = id;
	listener->token = token;
	listener_begin(listener);
	handle_write(lane, token, handle);
	return id;
}

enum status listener_open(const struct communicator *communicator, struct device *device,
			  void *handle, uint64_t *id)
{
	struct lane_ref *ref;
	enum status status = lane_ref_acquire(communicator, device, &ref);

	*id = 0;
	if (status)
		return status;
	lane_lock(ref->lane);
	*id = create(ref, handle);
	lane_unlock(ref->lane);
	if (*id)
		return STATUS_OK;
	lane_ref_release(ref);
	return STATUS_SYSTEM;
}

static enum status advance(struct listener *listener)
{
	struct lane *lane = listener->lane;

	if (listener->is_spent) {
		log_warn("accept was called again on a listener that has yielded its connection.");
		return STATUS_USAGE;
	}
	lane_poll(lane);
	listeners_refuse_unmatched(lane);
	if (lane->failure.cause)
		return lane_report(lane);
	listeners_warn_of_long_wait(lane, clock_ns());

	enum status status = listener->has_hello && !listener->connection
				     ? listener_answer(listener)
				     : STATUS_OK;
	struct connection *connection = listener->connection;

	if (!status && connection && connection->is_ending && !connection->is_established) {
		status = connection_report(connection);
		listener_abort(listener);
	}
	return status;
}

enum status listener_accept(uint64_t id, struct connection **connection)
{
	struct listener *listener = look_up(id, false);

	*connection = NULL;
	if (!listener) {
		log_warn("accept was called on a listener that is closed, or whose thread has "
			 "exited.");
		return STATUS_USAGE;
	}

	struct lane *lane = listener->lane;

	lane_lock(lane);
	if (!listener->failure)
		listener->failure = advance(listener);
	if (!listener->failure && listener->connection && listener->connection->is_established) {
		*connection = listener->connection;
		listener->connection = NULL;
		listener->is_spent = true;
	}
	lane_unlock(lane);
	if (*connection)
		lane_ref_retain(lane_ref_of(listener->communicator));
	if (listener->failure)
		progress_thread_wake();
	return listener->failure;
}

void listener_close(uint64_t id)
{
	struct listener *listener = look_up(id, true);

	if (!listener)
		return;

	struct lane_ref *ref = lane_ref_of(listener->communicator);

	lane_lock(ref->lane);
	slots_remove(&ref->lane->conn.listeners, listener->token);
	listener_abort(listener);
	lane_unlock(ref->lane);
	free(listener);
	connections_leave(ref);
}
