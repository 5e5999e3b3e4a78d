#include "transport/dial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "transport/eager.h"
#include "transport/handshake.h"
#include "transport/keeper.h"
#include "transport/paths.h"
#include "transport/progress.h"

static enum status refuse_damaged_handle(void)
{
	log_warn("cannot connect: the peer's handle is damaged, or was used before.");
	return STATUS_ARGUMENT;
}

static enum status check_handle(const struct device *device, const struct wire_handle *handle)
{
	const struct provider *provider = device->provider;

	if (handle->magic != WIRE_MAGIC) {
		log_warn("cannot connect: the peer's handle is not weft's. That rank has probably "
			 "fallen back to another network. Fix: set NCCL_NET=weft on all ranks, so "
			 "that it stops and says why.");
		return STATUS_ARGUMENT;
	}
	if (handle->checksum != hash_bytes(handle, offsetof(struct wire_handle, checksum)))
		return refuse_damaged_handle();

	char peer[sizeof(handle->host) + 1] = "";

	memcpy(peer, handle->host, sizeof(handle->host));
	if (handle->version != WIRE_VERSION)
		return handshake_report_version(peer, handle->version);
	/* Any other difference is left to the greetings, so that the peer learns of it too. */
	if (handle->family == wire_family(provider->family))
		return STATUS_OK;
	log_warn("cannot connect: %s uses provider %s, fabric %s, with the %s protocol, and %s "
		 "another provider or fabric, with the %s protocol. Fix: give all ranks the same "
		 "libfabric, FI_PROVIDER and WEFT_PROTOCOL.",
		 text_of_host().text, provider->name, provider->fabric,
		 protocol_name(provider->protocol), peer, protocol_name(handle->protocol));
	return STATUS_USAGE;
}

void dial_receive(struct connection *connection, const void *message, size_t length)
{
	struct dial *dial = connection->dial;

	if (!dial || dial->is_welcomed)
		return;
	memcpy(&dial->welcome, message, length);
	dial->is_welcomed = true;
	connection->peer_token = dial->welcome.token;
}

void dial_end(struct connection *connection)
{
	struct lane *lane = connection->lane;
	struct dial *dial = connection->dial;

	if (!dial)
		return;
	lane_lock(lane);
	connection->dial = NULL;
	connection->owed &= ~(1u << WIRE_HELLO);
	lane_unlock(lane);
	pthread_mutex_lock(&lane->device->lock);
	slots_remove(&lane->device->dials, dial->id);
	pthread_mutex_unlock(&lane->device->lock);
	free(dial);
}

static struct connection *take_up(struct device *device, uint64_t id)
{
	pthread_mutex_lock(&device->lock);

	struct connection *connection = slots_find(&device->dials, id);

	if (connection && connection->is_between_calls)
		connection->is_between_calls = false;
	else
		connection = NULL;
	pthread_mutex_unlock(&device->lock);
	return connection;
}

static void leave_between_calls(struct connection *connection)
{
	struct device *device = connection->lane->device;

	pthread_mutex_lock(&device->lock);
	connection->is_between_calls = true;
	pthread_mutex_unlock(&device->lock);
}

struct connection *dial_take_forgotten(struct tenancy *tenancy)
{
	struct device *device = tenancy->lane->device;
	struct connection *connection, *found = NULL;
	unsigned int refused = 0;

	if (tenancy->communicator.ends_explicitly)
		return NULL;
	pthread_mutex_lock(&device->lock);
	lane_lock(tenancy->lane);
	for (uint32_t cursor = 0; tenancy->users <= device->dials.used + 1 &&
				  (connection = slots_next(&device->dials, &cursor));)
		if (connection->tenancy == tenancy && connection->is_between_calls &&
		    connection->is_troubled) {
			found = connection;
			refused++;
		}
	lane_unlock(tenancy->lane);
	if (tenancy->users != refused + 1)
		found = NULL;
	if (found)
		found->is_between_calls = false;
	pthread_mutex_unlock(&device->lock);
	if (found)
		dial_end(found);
	return found;
}

static enum status create(struct tenancy *tenancy, const struct wire_handle *handle,
			  struct connection **connection)
{
	struct lane *lane = tenancy->lane;
	struct addresses addresses;
	struct peer *peer;

	if (lane->failure.cause)
		return lane_report(lane);
	if (handle->address_size != lane->address_size || !addresses_unpack(handle, &addresses))
		return refuse_damaged_handle();

	int error = peer_reach(lane, handle->lane, &addresses, &peer);

	if (error)
		return handshake_report_address(lane, error);
	if (!peer->paths)
		snprintf(peer->name, sizeof(peer->name), "%.*s (which has not answered yet)",
			 (int)sizeof(handle->host), handle->host);
	*connection = connection_create(lane, peer, true);
	if (!*connection)
		return STATUS_SYSTEM;
	(*connection)->tenancy = tenancy;
	return STATUS_OK;
}

static enum status say_hello(struct connection *connection, struct wire_handle *handle)
{
	struct device *device = connection->lane->device;
	struct dial *dial = calloc(1, sizeof(*dial));

	pthread_mutex_lock(&device->lock);
	handle->dial = dial ? slots_add(&device->dials, connection, random_bits()) : 0;
	if (!handle->dial)
		log_warn("cannot make another connection on %s: %s.", device->name,
			 slots_obstacle(&device->dials));
	pthread_mutex_unlock(&device->lock);
	if (!handle->dial) {
		free(dial);
		return STATUS_SYSTEM;
	}
	dial->id = handle->dial;
	dial->listener = handle->listener;
	lane_lock(connection->lane);
	connection->dial = dial;
	connection_owe(connection, WIRE_HELLO);
	lane_unlock(connection->lane);
	return STATUS_OK;
}

static enum status begin(const struct communicator *communicator, struct device *device,
			 struct wire_handle *handle)
{
	struct connection *connection = NULL;
	struct tenancy *tenancy;
	enum status status = tenancy_acquire(communicator, device, &tenancy);

	if (status)
		return status;
	lane_lock(tenancy->lane);
	status = create(tenancy, handle, &connection);
	lane_unlock(tenancy->lane);
	if (!connection) {
		tenancy_release(tenancy);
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
 * READY leaves only from the call that returns the connection. Up to 2.26, NCCL dials several
 * listeners and keeps whichever answers first, and the receiver must accept that very one.
 */
static enum status advance(struct connection *connection)
{
	const struct wire_greeting *welcome = &connection->dial->welcome;

	if (!connection->dial->is_welcomed)
		lane_poll(connection->lane);
	if (connection->dial->is_welcomed && !connection->has_failed) {
		enum status status = handshake_agree(connection, welcome);

		if (status)
			return status;
	}
	if (connection->is_troubled)
		return connection_report(connection);
	if (!connection->dial->is_welcomed)
		return STATUS_OK;
	connection->control = &connection->peer->control[welcome->path];
	paths_steer(connection);
	connection->stream = welcome->stream;
	connection->eager_limit =
		connection->fails_over
			? 0
			: (uint16_t)MIN(welcome->eager_limit, eager_own_limit(connection->lane));
	connection->is_established = connection->peer->has_connected = true;
	connection_owe(connection, WIRE_READY);
	return connection->has_failed ? connection_report(connection) : STATUS_OK;
}

enum status dial(const struct communicator *communicator, struct device *device, void *bytes,
		 struct connection **result)
{
	struct wire_handle *handle = bytes;
	enum status status = check_handle(device, handle);

	*result = NULL;
	if (status)
		return status;
	if (!handle->dial)
		return begin(communicator, device, handle);

	struct connection *connection = take_up(device, handle->dial);

	if (!connection)
		return refuse_damaged_handle();
	lane_lock(connection->lane);
	status = advance(connection);

	bool established = connection->is_established;

	lane_unlock(connection->lane);
	if (!status && !established) {
		leave_between_calls(connection);
		return STATUS_OK;
	}
	handle->dial = 0;
	dial_end(connection);
	keeper_wake(); /* NCCL makes no further call until the peer has its end. */
	if (status)
		connection_close(connection);
	else
		*result = connection;
	return status;
}
