#include "transport/listener.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "transport/eager.h"
#include "transport/handshake.h"
#include "transport/inbox.h"
#include "transport/keeper.h"
#include "transport/paths.h"
#include "transport/progress.h"
#include "transport/watch.h"

static void write_handle(const struct listener *listener, struct wire_handle *handle)
{
	const struct lane *lane = listener->tenancy->lane;
	size_t size = lane->address_size;
	size_t count = MIN((size_t)lane->port_count, sizeof(handle->addresses) / size);

	*handle = (struct wire_handle){
		.magic = WIRE_MAGIC,
		.version = WIRE_VERSION,
		.protocol = lane->provider->protocol,
		.address_size = (uint8_t)size,
		.address_count = (uint8_t)count,
		.family = lane->provider->family,
		.lane = lane->id,
		.listener = listener->id,
	};
	for (size_t i = 0; i < count; i++)
		memcpy(&handle->addresses[i * size], lane->ports[i].control.address, size);
	memcpy(handle->host, text_of_host().text, sizeof(handle->host));
	handle->checksum = hash_bytes(handle, offsetof(struct wire_handle, checksum));
}

static struct listener *create(struct tenancy *tenancy)
{
	struct lane *lane = tenancy->lane;
	struct listener *listener = calloc(1, sizeof(*listener));
	uint64_t id = listener ? slots_add(&lane->listeners, listener, random_bits()) : 0;

	if (!id) {
		log_warn("cannot listen on %s: %s.", lane->device->name,
			 slots_obstacle(&lane->listeners));
		free(listener);
		return NULL;
	}
	listener->tenancy = tenancy;
	listener->id = id;
	return listener;
}

enum status listener_open(const struct communicator *communicator, struct device *device,
			  void *handle, struct listener **listener)
{
	struct tenancy *tenancy;
	enum status status = tenancy_acquire(communicator, device, &tenancy);

	*listener = NULL;
	if (status)
		return status;
	lane_lock(tenancy->lane);
	*listener = create(tenancy);
	if (*listener)
		write_handle(*listener, handle);
	lane_unlock(tenancy->lane);
	if (*listener)
		return STATUS_OK;
	tenancy_release(tenancy);
	return STATUS_SYSTEM;
}

bool listener_receive(struct lane *lane, struct operation *inbox)
{
	const struct wire_greeting *hello = (const struct wire_greeting *)inbox->body;

	if (!greeting_is_well_formed(lane, hello, inbox->length))
		return false;

	struct listener *listener = slots_find(&lane->listeners, hello->header.token);

	if (listener && !listener->has_hello) {
		memcpy(&listener->hello, hello, inbox->length);
		listener->hello.path = inbox->route->rail; /* that it came by */
		listener->has_hello = true;
		return false;
	}
	if (listener && listener->hello.token == hello->token)
		return false;
	list_append(&lane->strays, &inbox->link);
	return true;
}

/* Answers a HELLO with CLOSE, so that its sender does not wait for ever. */
static void refuse(struct lane *lane, const struct wire_greeting *hello)
{
	struct connection *connection = NULL;
	struct peer *peer;

	if (!lane->closed && !peer_reach(lane, hello->lane, addresses_of_greeting(hello), &peer))
		connection = connection_create(lane, peer, false);
	if (connection) {
		connection->peer_token = hello->token;
		connection_discard(connection);
	}
}

void listener_refuse_strays(struct lane *lane)
{
	while (!list_is_empty(&lane->strays)) {
		struct operation *inbox = owner_of(list_pop(&lane->strays), struct operation, link);

		refuse(lane, (const struct wire_greeting *)inbox->body);
		inbox_post(lane, inbox);
	}
}

/* The receiver decides these for both ends. */
static void set_terms(struct connection *connection, const struct wire_greeting *hello)
{
	struct lane *lane = connection->lane;
	struct peer *peer = connection->peer;
	bool exact = connection->tenancy->communicator.exact_sizes ||
		     (hello->flags & GREETING_EXACT_SIZES);
	/* A HELLO leaves path 0 if that is down or busy, which need not be found out twice. */
	unsigned int path =
		lane->fails_over && hello->path ? hello->path : lane->next_path++ % peer->paths;

	connection->control = &peer->control[path];
	paths_steer(connection);
	connection->stream = lane->next_stream++;
	if (lane->fails_over) /* All its stripes may come over one rail. */
		connection->receiver.credit_per_buffer =
			(int32_t)(connection->max_transfer < MAX_MESSAGE ? MAX_RAILS : peer->paths);
	else if (lane->writes)
		connection->receiver.credit_per_buffer =
			(int32_t)DIV_ROUND_UP(peer->paths, (unsigned int)lane->port_count);
	if (lane->writes && !exact && !lane->fails_over &&
	    connection->control->port->eager_grants) {
		connection->eager_limit = eager_own_limit(lane);
		connection->control->port->eager_grants -= connection->eager_limit != 0;
	}
}

static enum status welcome(struct listener *listener)
{
	const struct wire_greeting *hello = &listener->hello;
	struct lane *lane = listener->tenancy->lane;
	struct peer *peer;
	int error = peer_reach(lane, hello->lane, addresses_of_greeting(hello), &peer);

	if (error)
		return handshake_report_address(lane, error);

	struct connection *connection = connection_create(lane, peer, false);

	if (!connection)
		return STATUS_SYSTEM;
	connection->tenancy = listener->tenancy;
	listener->connection = connection;

	enum status status = handshake_agree(connection, hello);

	if (!status)
		set_terms(connection, hello);
	/* Told of different terms, the sender finds and reports the mismatch too. */
	if (!status || status == STATUS_USAGE)
		connection_owe(connection, WIRE_WELCOME);
	return status;
}

/* Tells the sender, unless it has its answer already. */
static void hang_up(struct listener *listener)
{
	if (listener->connection)
		connection_discard(listener->connection);
	else if (listener->has_hello && !listener->has_yielded)
		refuse(listener->tenancy->lane, &listener->hello);
	listener->connection = NULL;
	listener->has_yielded = true;
}

/* Nothing says who is to dial, so there is nobody to probe. */
static void note_long_wait(struct listener *listener)
{
	struct lane *lane = listener->tenancy->lane;
	uint64_t now = clock_ns();

	if (!listener->waiting_since)
		listener->waiting_since = now;
	if (lane->has_noted_accept || !watch_is_overdue(lane, listener->waiting_since, now))
		return;
	lane->has_noted_accept = true;
	log_note("%s (process %d) has waited %d s on %s for a peer to connect. That rank may be "
		 "slow, or have failed or been unable to get through: look at the others' logs.",
		 text_of_host().text, (int)getpid(),
		 (int)((now - listener->waiting_since) / SECOND), lane->device->name);
}

static enum status advance(struct listener *listener)
{
	struct lane *lane = listener->tenancy->lane;

	if (listener->has_yielded) {
		log_warn("accept was called again on a listener that has yielded its connection.");
		return STATUS_USAGE;
	}
	lane_poll(lane);
	listener_refuse_strays(lane);
	if (lane->failure.cause)
		return lane_report(lane);
	if (listener->has_hello)
		lane->has_noted_accept = false;
	else
		note_long_wait(listener);

	enum status status =
		listener->has_hello && !listener->connection ? welcome(listener) : STATUS_OK;
	struct connection *connection = listener->connection;

	if (!status && connection && connection->is_troubled && !connection->is_established)
		status = connection_report(connection);
	if (status && status != STATUS_USAGE)
		hang_up(listener);
	return status;
}

enum status listener_accept(struct listener *listener, struct connection **connection)
{
	struct lane *lane = listener->tenancy->lane;

	*connection = NULL;
	lane_lock(lane);
	if (!listener->failure)
		listener->failure = advance(listener);
	if (!listener->failure && listener->connection && listener->connection->is_established) {
		*connection = listener->connection;
		listener->connection = NULL;
		listener->has_yielded = true;
	}
	lane_unlock(lane);
	if (*connection)
		tenancy_retain(listener->tenancy);
	if (listener->failure)
		keeper_wake();
	return listener->failure;
}

void listener_close(struct listener *listener)
{
	struct tenancy *tenancy = listener->tenancy;

	lane_lock(tenancy->lane);
	slots_remove(&tenancy->lane->listeners, listener->id);
	hang_up(listener);
	lane_unlock(tenancy->lane);
	free(listener);
	connections_leave(tenancy);
}
