#include "transport/connection.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "transport/advertise.h"
#include "transport/dial.h"
#include "transport/eager.h"
#include "transport/flight.h"
#include "transport/handle.h"
#include "transport/handshake.h"
#include "transport/paths.h"
#include "transport/progress.h"
#include "transport/request.h"
#include "transport/tagged.h"
#include "transport/watch.h"

static void init_direction(struct connection *connection)
{
	struct receiver *receiver = &connection->receiver;
	struct sender *sender = &connection->sender;

	if (connection->is_sender) {
		sender->started = sender->finished = WIRE_FIRST_NUMBER;
		sender->oldest = sender->known = WIRE_FIRST_NUMBER;
		list_init(&sender->flights);
		list_init(&sender->in_flying);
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
	connection->fails_over = lane->fails_over;
	peer->loss_is_reported = false;
	list_append(&peer->connections, &connection->in_peer);
	list_append(&lane->expecting, &connection->wait.link);
	init_direction(connection);
	paths_steer(connection);
	if (path_of(connection->control)->is_down) {
		peer->alarm = lane->now; /* All are down, so all get another try. */
		watch_hurry(lane, peer);
	}
	return connection;
}

bool connection_resume(struct connection *connection)
{
	bool progressed = handshake_send_owed(connection);

	if (connection->is_closed) {
		if (!list_is_linked(&connection->in_stalled)) {
			list_remove(&connection->in_peer);
			free(connection);
		}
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
	if (connection->is_sender) {
		flights_cancel(connection);
	} else {
		advertise_stop(connection);
		eager_drop_early_message(connection);
	}
}

/* Only queued, since the caller may be in the middle of a post. */
static void say_close(struct connection *connection)
{
	bool is_needed = !connection->peer_next_number || connection->peer_wants_answer;

	if (connection->has_said_close)
		return;
	connection->has_said_close = true;
	connection->owed = connection->peer_token && is_needed ? 1u << WIRE_CLOSE : 0;
	if (connection->owed)
		connection_stall(connection);
}

void connection_fail(struct connection *connection, struct failure failure)
{
	if (connection->has_failed)
		return;
	/* A peer that has left explains any later failure, unless that is the local NIC's. */
	if (!connection->peer_has_departed || failure_is_of_own_nic(&failure))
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
	if (connection->is_sender)
		flights_settle(connection);
}

/* The one at the other end of the rail that failed, or else of its control messages. */
static const char *nic_of_peer(const struct connection *connection)
{
	const struct peer *peer = connection->peer;

	for (unsigned int i = 0; i < peer->known_paths; i++)
		if (peer->control[i].port->rail == connection->failure.rail &&
		    connection->control->port->rail != connection->failure.rail)
			return peer->nics[peer->control[i].remote_rail];
	return peer->nics[connection->control->remote_rail];
}

static bool is_dropped_by_nccl(const struct connection *connection)
{
	return connection->is_established && connection->tenancy &&
	       connection->tenancy->communicator.drops_errors;
}

static void log_failure(const struct connection *connection)
{
	const struct lane *lane = connection->lane;
	const struct failure *failure = &connection->failure;
	const char *nic = failure_is_of_own_nic(failure) ? "" : nic_of_peer(connection);
	bool failover_would_help = !lane->fails_over && connection->peer->paths > 1 &&
				   provider_can_fail_over(lane->provider) &&
				   failure->cause == CAUSE_FABRIC &&
				   fabric_error_blame(lane->provider, failure->error) == BLAME_PATH;
	char subject[160], more[320];

	snprintf(subject, sizeof(subject), "the connection %s %s",
		 connection->is_sender ? "to" : "from", connection->peer->name);
	snprintf(more, sizeof(more), "%s%s%s%s%s", *nic ? " The peer's NIC is " : "", nic,
		 *nic ? "." : "",
		 failover_would_help ? " With WEFT_FAILOVER=1 the other rails would take over."
				     : "",
		 is_dropped_by_nccl(connection) ? fatal_countdown_notice() : "");
	failure_log(failure, subject, more);
}

enum status connection_report(struct connection *connection)
{
	struct peer *peer = connection->peer;

	connection_fail(connection, connection->failure);

	enum status status = failure_status(&connection->failure);
	bool is_loss = failure_is_loss_of_peer(&connection->failure);

	if (connection->failure_is_reported)
		return status;
	connection->failure_is_reported = true;
	handshake_send_owed(connection); /* NCCL may never call again. */
	/* All connections to a peer fail with it, and one warning says as much. */
	if (!is_loss || !peer->loss_is_reported)
		log_failure(connection);
	peer->loss_is_reported |= is_loss;
	if (is_dropped_by_nccl(connection))
		fatal_start_countdown(connection);
	return status;
}

void connection_note_truncation(struct connection *connection, size_t capacity)
{
	const char *difference = connection->peer->difference;

	/* The results would be wrong, unless NCCL is one that sends the rest afterwards. */
	if (difference && !connection->tenancy->communicator.exact_sizes)
		connection_fail(connection,
				(struct failure){ .cause = CAUSE_MISMATCH, .what = difference });
	if (connection->has_warned_of_truncation || connection->has_failed)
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
	if (connection->requests && !lane->writes)
		tagged_cancel_receives(connection);
	requests_abandon(connection);
	if (!connection->is_sender && connection->eager_limit)
		connection->control->port->eager_grants++;
	slots_remove(&lane->connections, connection->token);
	list_remove(&connection->wait.link);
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
