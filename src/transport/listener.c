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

#define ACCEPT_PATIENCE (250 * MILLISECOND) /* less than a dialler waits before it probes */

static void enlist(struct listener *listener, struct list *list)
{
	listener->since = clock_ns();
	list_append(list, &listener->link);
}

static void write_handle(const struct listener *listener, struct wire_handle *handle)
{
	const struct lane *lane = listener->tenancy->lane;
	struct addresses addresses = { .rails = (unsigned int)lane->port_count,
				       .size = lane->address_size };

	*handle = (struct wire_handle){
		.magic = WIRE_MAGIC,
		.version = WIRE_VERSION,
		.protocol = lane->provider->protocol,
		.family = wire_family(lane->provider->family),
		.lane = lane->id,
		.listener = listener->token,
	};
	for (; addresses.count < (lane->fails_over ? addresses.rails : 1); addresses.count++)
		memcpy(addresses.of_rail[addresses.count],
		       lane->ports[addresses.count].control.address, addresses.size);
	addresses_pack(&addresses, handle);
	memcpy(handle->host, text_of_host().text, sizeof(handle->host));
	handle->checksum = hash_bytes(handle, offsetof(struct wire_handle, checksum));
}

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

static uint64_t create(struct tenancy *tenancy, struct wire_handle *handle)
{
	struct lane *lane = tenancy->lane;
	struct listener *listener = calloc(1, sizeof(*listener));
	uint64_t token = listener ? slots_add(&lane->listeners, listener, random_bits()) : 0;
	uint64_t id = token ? register_listener(listener) : 0;

	if (!id) {
		log_warn("cannot listen on %s: %s.", lane->device->name,
			 slots_obstacle(&lane->listeners));
		if (token)
			slots_remove(&lane->listeners, token);
		free(listener);
		return 0;
	}
	listener->tenancy = tenancy;
	listener->id = id;
	listener->token = token;
	enlist(listener, &lane->undialled);
	write_handle(listener, handle);
	return id;
}

enum status listener_open(const struct communicator *communicator, struct device *device,
			  void *handle, uint64_t *id)
{
	struct tenancy *tenancy;
	enum status status = tenancy_acquire(communicator, device, &tenancy);

	*id = 0;
	if (status)
		return status;
	lane_lock(tenancy->lane);
	*id = create(tenancy, handle);
	lane_unlock(tenancy->lane);
	if (*id)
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
		list_remove(&listener->link);
		enlist(listener, &lane->unanswered);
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

	if (!lane->closed && !peer_reach_author(lane, hello, &peer))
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
	int error = peer_reach_author(lane, hello, &peer);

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
	list_remove(&listener->link);
	if (listener->connection)
		connection_discard(listener->connection);
	else if (listener->has_hello && !listener->has_yielded)
		refuse(listener->tenancy->lane, &listener->hello);
	listener->connection = NULL;
	listener->has_yielded = true;
}

static enum status answer(struct listener *listener)
{
	enum status status = welcome(listener);

	list_remove(&listener->link);
	if (status && status != STATUS_USAGE)
		hang_up(listener);
	return status;
}

static struct listener *oldest(const struct list *list)
{
	return list_is_empty(list) ? NULL : owner_of(list->next, struct listener, link);
}

/* Nothing says who is to dial, so there is nobody to probe. One notice stands for all that wait. */
static void note_long_wait(struct lane *lane, uint64_t now)
{
	const struct listener *listener = oldest(&lane->undialled);

	if (!listener || !watch_is_overdue(lane, listener->since, now))
		return;
	log_warn("%s (process %d) has waited %d s on %s for a peer to connect. That rank may be "
		 "slow, have failed or be unable to get through: look at the others' logs. Or it "
		 "has "
		 "chosen another algorithm: give all ranks the same NCCL_ALGO and tuner.%s%s",
		 text_of_host().text, (int)getpid(), (int)((now - listener->since) / SECOND),
		 lane->device->name, lane->difference ? " " : "",
		 lane->difference ? lane->difference : "");
	while (!list_is_empty(&lane->undialled))
		list_pop(&lane->undialled);
}

void listeners_tend(struct lane *lane)
{
	uint64_t now = clock_ns();

	listener_refuse_strays(lane);
	if (lane->failure.cause)
		return;
	note_long_wait(lane, now);
	/* There a dialler's probes are sends until it is welcomed, and one that is lost is fatal.
	 */
	for (struct listener *listener; lane->provider->orders_sends &&
					(listener = oldest(&lane->unanswered)) &&
					now - listener->since >= ACCEPT_PATIENCE;)
		listener->failure = answer(listener);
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
	note_long_wait(lane, clock_ns());

	enum status status =
		listener->has_hello && !listener->connection ? answer(listener) : STATUS_OK;
	struct connection *connection = listener->connection;

	if (!status && connection && connection->is_troubled && !connection->is_established) {
		status = connection_report(connection);
		hang_up(listener);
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

	struct lane *lane = listener->tenancy->lane;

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

void listener_close(uint64_t id)
{
	struct listener *listener = look_up(id, true);

	if (!listener)
		return;

	struct tenancy *tenancy = listener->tenancy;

	lane_lock(tenancy->lane);
	slots_remove(&tenancy->lane->listeners, listener->token);
	hang_up(listener);
	lane_unlock(tenancy->lane);
	free(listener);
	connections_leave(tenancy);
}
