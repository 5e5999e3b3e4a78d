#include "transport/conn/events.h"

#include "transport/conn/errors.h"
#include "transport/conn/request.h"
#include "transport/lane/control_tx.h"

static void lane_failed(struct lane *lane)
{
	struct connection *connection;

	for (uint32_t cursor = 0; (connection = slots_next(&lane->conn.connections, &cursor));)
		connection_fail(connection, lane->failure);
}

static void peer_lost(struct peer *peer, struct failure failure)
{
	list_for_each(node, &peer->connections) {
		struct connection *connection = owner_of(node, struct connection, in_peer);

		/* Messages that its CLOSE counted are in the queues by now, or never will be. */
		if (!connection->is_sender && connection->handshake.peer_next_number)
			connection->handshake.peer_next_number = WIRE_FIRST_NUMBER;
		if (!connection->peer_has_departed || !connection->is_sender)
			connection_note_departure(connection, failure);
	}
}

static bool peer_is_needed(const struct peer *peer)
{
	list_for_each(node, &peer->connections)
		if (!owner_of(node, struct connection, in_peer)->is_ending)
			return true;
	return false;
}

static void control_failed(struct lane *lane, struct operation *tx, struct failure failure)
{
	struct connection *connection = slots_find(&lane->conn.connections, tx->token);
	struct request *request = tx->request;

	if (request) {
		request_fail(request, failure);
		tx->request = NULL;
		request->operations--;
		request_settle(lane, request);
	} else if (connection && header_of(tx)->type == WIRE_ADVERT) {
		/* The sender may yet have finished with an eager message, and left. */
		connection_note_departure(connection, failure);
	} else if (connection) {
		connection_fail(connection, failure);
	}
}

/* A late copy must not pass for a newer message whose short number is the same. */
static void control_repeated(struct lane *lane, struct operation *tx)
{
	if (header_of(tx)->type == WIRE_ADVERT)
		tx->length = wire_add_whole_number(header_of(tx), tx->length);
	else if (header_of(tx)->type == WIRE_EAGER)
		tx->request->connection->params.eager_limit = 0; /* So there is no newer one. */
}

static enum need control_need(const struct lane *lane, const struct operation *tx)
{
	const struct connection *connection = slots_find(&lane->conn.connections, tx->token);

	if (!connection || connection->has_failed)
		return NEED_NONE;
	return connection->is_ending ? NEED_PASSING : NEED_FULL;
}

const struct lane_events connection_events = {
	.lane_failed = lane_failed,
	.peer_lost = peer_lost,
	.peer_is_needed = peer_is_needed,
	.control_failed = control_failed,
	.control_repeated = control_repeated,
	.control_need = control_need,
};
