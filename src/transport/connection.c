#include "transport/connection.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "transport/advertise.h"
#include "transport/dial.h"
#include "transport/eager.h"
#include "transport/handle.h"
#include "transport/handshake.h"
#include "transport/progress.h"
#include "transport/request.h"
#include "transport/tagged.h"

static void init_direction(struct connection *connection)
{
	struct receiver *receiver = &connection->receiver;
	struct sender *sender = &connection->sender;

	if (connection->is_sender) {
		sender->started = sender->finished = WIRE_FIRST_NUMBER;
		sender->oldest = sender->known = WIRE_FIRST_NUMBER;
	} else {
		receiver->posted = receiver->arrived = receiver->draft.first_number =
			WIRE_FIRST_NUMBER;
		list_init(&receiver->unadvertised);
	}
}

struct connection *connection_create(struct lane *lane, struct peer *peer, bool is_sender)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	uint64_t token = connection ? slots_add(&lane->connections, connection, random_bits()) : 0;

	if (!token) {
		log_warn("cannot make another connection on %s: %s.", lane->device->name,
			 slots_obstacle(&lane->connections));
		free(connection);
		return NULL;
	}
	connection->lane = lane;
	connection->peer = peer;
	connection->control = &peer->control[0];
	connection->token = token;
	connection->is_sender = is_sender;
	list_init(&connection->in_stalled);
	list_init(&connection->stalled_requests);
	list_init(&connection->handles);
	init_direction(connection);
	return connection;
}

bool connection_resume(struct connection *connection)
{
	bool progressed = handshake_send_owed(connection);

	if (connection->is_closed) {
		if (!list_is_linked(&connection->in_stalled))
			free(connection);
		return progressed;
	}
	progressed |= requests_resume(connection);
	if (!connection->is_sender)
		progressed |= advertise_pending(connection);
	return progressed;
}

void connection_owe(struct connection *connection, enum wire_type type)
{
	connection->owed |= 1u << type;
	handshake_send_owed(connection);
}

/* Takes back all that waits to be posted. */
static void stop(struct connection *connection)
{
	connection->has_failed = connection->is_troubled = true;
	shortcut_close(&connection->shortcut);
	requests_fail_stalled(connection);
	if (!connection->is_sender) {
		advertise_stop(connection);
		eager_drop_early_message(connection);
	}
}

/* Only queued, since the caller may be in the middle of a post. */
static void say_close(struct connection *connection)
{
	bool peer_has_closed = connection->peer_next_number != 0;

	if (connection->has_said_close)
		return;
	connection->has_said_close = true;
	connection->owed = connection->peer_token && !peer_has_closed ? 1u << WIRE_CLOSE : 0;
	if (connection->owed)
		connection_stall(connection);
}

void connection_fail(struct connection *connection, struct failure failure)
{
	if (connection->has_failed)
		return;
	if (!connection->peer_has_departed)
		connection->failure = failure;
	stop(connection);
	say_close(connection);
}

void connection_fail_violation(struct connection *connection, const char *what)
{
	connection_fail(connection, (struct failure){ .cause = CAUSE_VIOLATION, .what = what });
}

void connection_note_departure(struct connection *connection, struct failure failure)
{
	if (!connection->is_troubled)
		connection->failure = failure;
	connection->is_troubled = connection->peer_has_departed = true;
	connection->departed_at = lane_quiet_polls(connection->lane);
	shortcut_close(&connection->shortcut);
}

enum status connection_report(struct connection *connection)
{
	char subject[160];

	connection_fail(connection, connection->failure);
	if (!connection->failure_is_reported) {
		connection->failure_is_reported = true;
		handshake_send_owed(connection); /* NCCL may never call again. */
		snprintf(subject, sizeof(subject), "the connection %s %s",
			 connection->is_sender ? "to" : "from", connection->peer->name);
		failure_log(&connection->failure, subject);
	}
	return failure_status(&connection->failure);
}

void connection_note_truncation(struct connection *connection, size_t capacity)
{
	if (connection->has_warned_of_truncation)
		return;
	connection->has_warned_of_truncation = true;
	log_warn("a message %s %s was larger than its receive of %s, and was truncated. Check that "
		 "all ranks pass the same counts, and have the same NCCL_BUFFSIZE, "
		 "NCCL_P2P_NET_CHUNKSIZE and NCCL_PROTO.",
		 connection->is_sender ? "to" : "from", connection->peer->name,
		 text_of_size(capacity).text);
}

void connection_discard(struct connection *connection)
{
	struct lane *lane = connection->lane;

	stop(connection);
	/* An empty receive has no handle, whose closing would have dealt with it. */
	if (connection->requests && lane->provider->protocol == PROTOCOL_TAGGED)
		tagged_cancel_receives(connection);
	requests_abandon(connection);
	if (!connection->is_sender && connection->eager_limit)
		connection->control->port->eager_grants++;
	slots_remove(&lane->connections, connection->token);
	say_close(connection);
	connection->is_closed = true;
	list_remove(&connection->in_stalled);
	connection_resume(connection);
}

static void close_one(struct connection *connection)
{
	struct lane *lane = connection->lane;

	handles_close_all(connection);
	lane_lock(lane);
	lane_poll(lane); /* A peer whose CLOSE is waiting needs none from here. */
	connection_discard(connection);
	lane_unlock(lane);
}

void connection_close(struct connection *connection)
{
	struct tenancy *tenancy = connection->tenancy;

	close_one(connection);
	connections_leave(tenancy);
}

void connections_leave(struct tenancy *tenancy)
{
	for (struct connection *forgotten; (forgotten = dial_take_forgotten(tenancy));) {
		close_one(forgotten);
		tenancy_release(tenancy);
	}
	tenancy_release(tenancy);
}
