/* NCCL's connect, which it calls again and again until it has the connection. */
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "transport/api/close.h"
#include "transport/api/handle.h"
#include "transport/api/progress_thread.h"
#include "transport/conn/errors.h"
#include "transport/conn/handshake.h"
#include "transport/conn/handshake_tx.h"
#include "transport/conn/lifecycle.h"
#include "transport/progress/progress.h"

static struct connection *take_up(struct device *device, uint64_t id)
{
	pthread_mutex_lock(&device->lock);

	struct connection *connection = slots_find(&device->attempts, id);

	if (connection && connection->connect.is_between_calls)
		connection->connect.is_between_calls = false;
	else
		connection = NULL;
	pthread_mutex_unlock(&device->lock);
	return connection;
}

static void leave_between_calls(struct connection *connection)
{
	struct device *device = connection->lane->device;

	pthread_mutex_lock(&device->lock);
	connection->connect.is_between_calls = true;
	pthread_mutex_unlock(&device->lock);
}

static enum status create(struct lane_ref *ref, const struct wire_handle *handle,
			  struct connection **connection)
{
	struct lane *lane = ref->lane;
	struct peer *peer;
	enum status status = handle_find_peer(lane, handle, &peer);

	if (status)
		return status;
	*connection = connection_create(lane, peer, lane->conn.sender_ops);
	if (!*connection)
		return STATUS_SYSTEM;
	(*connection)->communicator = &ref->communicator;
	return STATUS_OK;
}

static enum status say_hello(struct connection *connection, struct wire_handle *handle)
{
	struct device *device = connection->lane->device;
	struct connect_attempt *attempt = calloc(1, sizeof(*attempt));

	pthread_mutex_lock(&device->lock);
	handle->attempt = attempt ? slots_add(&device->attempts, connection, random_bits()) : 0;
	if (!handle->attempt)
		log_warn("cannot make another connection on %s: %s.", device->name,
			 slots_why_full(&device->attempts));
	pthread_mutex_unlock(&device->lock);
	if (!handle->attempt) {
		free(attempt);
		return STATUS_SYSTEM;
	}
	attempt->id = handle->attempt;
	attempt->listener = handle->listener;
	lane_lock(connection->lane);
	connection->connect.attempt = attempt;
	handshake_send(connection, WIRE_HELLO);
	lane_unlock(connection->lane);
	return STATUS_OK;
}

static enum status begin(const struct communicator *communicator, struct device *device,
			 struct wire_handle *handle)
{
	struct connection *connection = NULL;
	struct lane_ref *ref;
	enum status status = lane_ref_acquire(communicator, device, &ref);

	if (status)
		return status;
	lane_lock(ref->lane);
	status = create(ref, handle, &connection);
	lane_unlock(ref->lane);
	if (!connection) {
		lane_ref_release(ref);
		return status;
	}
	status = say_hello(connection, handle);
	if (status)
		connection_close(connection);
	else
		leave_between_calls(connection);
	return status;
}

/*
 * READY leaves only from the call that returns the connection. Up to 2.26, NCCL connects to several
 * listeners and keeps whichever answers first, and the receiver must accept that very one.
 */
static enum status advance(struct connection *connection)
{
	const struct wire_greeting *welcome = &connection->connect.attempt->welcome;

	if (!connection->connect.attempt->is_welcomed)
		lane_poll(connection->lane);
	if (connection->connect.attempt->is_welcomed && !connection->has_failed) {
		enum status status = handshake_agree(connection, welcome);

		if (status)
			return status;
	}
	if (connection->is_ending)
		return connection_report(connection);
	if (!connection->connect.attempt->is_welcomed)
		return STATUS_OK;
	connection->ops->configure(connection, welcome);
	connection->is_established = connection->peer->has_connected = true;
	handshake_send(connection, WIRE_READY);
	return connection->has_failed ? connection_report(connection) : STATUS_OK;
}

enum status transport_connect(const struct communicator *communicator, struct device *device,
			      void *bytes, struct connection **result)
{
	struct wire_handle *handle = bytes;
	enum status status = handle_check(device, handle);

	*result = NULL;
	if (status)
		return status;
	if (!handle->attempt)
		return begin(communicator, device, handle);

	struct connection *connection = take_up(device, handle->attempt);

	if (!connection)
		return handle_refuse();
	lane_lock(connection->lane);
	status = advance(connection);

	bool established = connection->is_established;

	lane_unlock(connection->lane);
	if (!status && !established) {
		leave_between_calls(connection);
		return STATUS_OK;
	}
	handle->attempt = 0;
	attempt_end(connection);
	progress_thread_wake(); /* NCCL makes no further call until the peer has its end. */
	if (status)
		connection_close(connection);
	else
		*result = connection;
	return status;
}
