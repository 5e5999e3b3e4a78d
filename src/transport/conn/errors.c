#include "transport/conn/errors.h"

#include <stdio.h>

#include "base/fatal.h"
#include "base/log.h"
#include "base/text.h"
#include "transport/conn/handshake_tx.h"
#include "transport/conn/request.h"

void connection_stop(struct connection *connection)
{
	connection->has_failed = connection->is_ending = true;
	fast_path_disable(&connection->fast_path);
	requests_fail_stalled(connection);
	if (connection->ops->stop)
		connection->ops->stop(connection);
}

void connection_fail(struct connection *connection, struct failure failure)
{
	if (connection->has_failed)
		return;
	/* A peer that has left explains any later failure, unless that is the local NIC's. */
	if (!connection->peer_has_departed || failure_is_of_own_nic(&failure))
		connection->errors.failure = failure;
	connection->peer->failed_at = connection->lane->now;
	peer_review_next(connection->lane, connection->peer);
	connection_stop(connection);
	handshake_queue_close(connection);
}

void connection_fail_violation(struct connection *connection, const char *what)
{
	connection_fail(connection, (struct failure){ .cause = CAUSE_VIOLATION, .what = what });
}

void connection_note_departure(struct connection *connection, struct failure failure)
{
	if (!connection->is_ending)
		connection->errors.failure = failure;
	connection->is_ending = connection->peer_has_departed = true;
	connection->errors.departed_at = lane_quiet_polls(connection->lane);
	fast_path_disable(&connection->fast_path);
	if (connection->ops->peer_left)
		connection->ops->peer_left(connection);
}

/* The peer's NIC on the path that failed, or else on the path of the control messages. */
static const char *nic_of_peer(const struct connection *connection)
{
	const struct peer *peer = connection->peer;

	for (unsigned int i = 0; i < peer->known_paths; i++)
		if (peer->control[i].iface->rail == connection->errors.failure.rail &&
		    connection->control->iface->rail != connection->errors.failure.rail)
			return peer->nics[peer->control[i].remote_rail];
	return peer->nics[connection->control->remote_rail];
}

static bool is_dropped_by_nccl(const struct connection *connection)
{
	return connection->is_established && connection->communicator &&
	       connection->communicator->drops_errors;
}

const char *connection_failover_advice(const struct connection *connection,
				       const struct failure *failure)
{
	const struct lane *lane = connection->lane;
	bool would_help = !lane->device->fails_over && connection->peer->paths > 1 &&
			  provider_can_fail_over(lane->provider) &&
			  failure->cause == CAUSE_FABRIC &&
			  fabric_error_scope(lane->provider, failure->error) == SCOPE_PATH;

	return would_help ? " With WEFT_FAILOVER=1 the other rails would take over." : "";
}

static void log_failure(const struct connection *connection)
{
	const struct failure *failure = &connection->errors.failure;
	const char *nic = failure_is_of_own_nic(failure) ? "" : nic_of_peer(connection);
	char subject[160], more[320];

	snprintf(subject, sizeof(subject), "the connection %s %s",
		 connection->is_sender ? "to" : "from", connection->peer->name);
	snprintf(more, sizeof(more), "%s%s%s%s%s", *nic ? " The peer's NIC is " : "", nic,
		 *nic ? "." : "", connection_failover_advice(connection, failure),
		 is_dropped_by_nccl(connection) ? fatal_countdown_notice() : "");
	failure_log(failure, subject, more);
}

enum status connection_report(struct connection *connection)
{
	struct peer *peer = connection->peer;

	connection_fail(connection, connection->errors.failure);

	enum status status = failure_status(&connection->errors.failure);
	bool is_loss = failure_is_loss_of_peer(&connection->errors.failure);

	if (connection->errors.is_reported)
		return status;
	connection->errors.is_reported = true;
	handshake_send_pending(connection); /* NCCL may never call again. */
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

	/* The results would be wrong, except with an old NCCL that sends the rest afterwards. */
	if (difference && !connection->communicator->exact_sizes)
		connection_fail(connection,
				(struct failure){ .cause = CAUSE_MISMATCH, .what = difference });
	if (connection->errors.has_warned_of_truncation || connection->has_failed)
		return;
	connection->errors.has_warned_of_truncation = true;
	log_warn("a message %s %s was larger than its receive of %s, and was truncated. Check that "
		 "all ranks pass the same counts, and have the same NCCL_BUFFSIZE, "
		 "NCCL_P2P_NET_CHUNKSIZE and NCCL_PROTO.",
		 connection->is_sender ? "to" : "from", connection->peer->name,
		 text_of_size(capacity).text);
}
