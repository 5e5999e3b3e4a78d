#include "transport/failover/query.h"

#include "transport/conn/errors.h"
#include "transport/conn/handshake_tx.h"
#include "transport/failover/paths.h"
#include "transport/failover/replay.h"

/* A receiver does not answer while it fences, which is brief; nor while it is paused. */
#define QUICK_INTERVAL (40 * MILLISECOND)
#define SLOW_INTERVAL SECOND
#define WRITE_STALL (3 * SECOND)
#define LONE_WRITE_STALL (20 * SECOND)
#define REOPEN_BACKOFF (250 * MILLISECOND)

enum { QUICK_QUERIES = 30 }; /* enough to outlast a slow fence */

/*
 * Keepalives take another endpoint and traffic class, so a path may answer them and yet carry no
 * write. That is soon told from congestion if a write which began no earlier has got through.
 */
static void look_for_stalled_write(struct lane *lane, struct peer *peer,
				   const struct stripe *stripe)
{
	struct route *route = &peer->data[stripe->path];
	uint64_t timeout = peer->latest_written >= stripe->posted ? WRITE_STALL : LONE_WRITE_STALL;

	if (stripe->state == STRIPE_OUT && !stripe->next_query &&
	    lane->now - stripe->posted > timeout &&
	    peer->latest_answered > stripe->posted + timeout)
		path_fail(lane, route,
			  (struct failure){ .cause = CAUSE_NO_PATH, .rail = route->iface->rail });
}

static bool is_due(const struct lane *lane, const struct peer *peer, const struct stripe *stripe)
{
	if (stripe->state != STRIPE_OUT)
		return false;
	return (stripe->next_query && lane->now >= stripe->next_query) ||
	       (!stripe->queries && peer->path[stripe->path].is_down);
}

static void add(struct wire_query *query, const struct unacked_send *unacked, struct stripe *stripe)
{
	const struct connection *connection = unacked->request->connection;

	query->stripes[query->header.count++] = (struct wire_stripe){
		.number = unacked->number,
		.endpoint_name = stripe->endpoint_name,
		.index = (uint8_t)(stripe - unacked->stripes),
		.rail = connection->peer->data[stripe->path].remote_rail,
	};
	stripe->queries += stripe->queries < QUICK_QUERIES;
	stripe->next_query = connection->lane->now +
			     (stripe->queries < QUICK_QUERIES ? QUICK_INTERVAL : SLOW_INTERVAL);
}

/* What does not fit into one query waits for the next tick. */
static void ask(struct connection *connection)
{
	struct lane *lane = connection->lane;
	struct operation *tx = NULL;
	struct wire_query *query = NULL;

	list_for_each(node, &failover_sender_of(connection)->unacked_sends) {
		struct unacked_send *unacked = owner_of(node, struct unacked_send, link);

		for (unsigned int i = 0; i < unacked->count; i++) {
			look_for_stalled_write(lane, connection->peer, &unacked->stripes[i]);
			if (!is_due(lane, connection->peer, &unacked->stripes[i]))
				continue;
			if (!tx && !(tx = control_tx_take(connection, WIRE_QUERY)))
				return;
			query = (struct wire_query *)tx->body;
			if (query->header.count < WIRE_MAX_QUERIED)
				add(query, unacked, &unacked->stripes[i]);
		}
	}
	if (tx)
		control_tx_send(lane, tx, wire_query_length(query->header.count));
}

/* With failover no post fails a connection at once, so the lists stay as they are. */
void query_review(struct lane *lane)
{
	list_for_each(node, &lane->failover->senders) {
		struct connection *connection =
			&owner_of(node, struct failover_sender, in_senders)->sender.connection;

		if (!connection->is_ending)
			ask(connection);
	}
}

/*
 * A late reply may name a write endpoint that has closed since. A write to it fails, and the next
 * reply mends that.
 */
static void learn_write_endpoints(struct connection *connection, const uint8_t *addresses)
{
	struct lane *lane = connection->lane;
	struct peer *peer = connection->peer;

	for (struct route *route = peer->data; route < peer->data + peer->paths; route++) {
		const uint8_t *address =
			addresses + (size_t)route->remote_rail * lane->address_size;
		struct path *path = path_of(route);

		if (path->is_unusable)
			continue;
		path->reopen_at = peer_set_data_address(lane, route, address)
					  ? lane->now + REOPEN_BACKOFF
					  : 0;
	}
}

/*
 * A reply counts only if it names the write endpoint that the stripe last went to. Any other is
 * about an earlier write, which is dealt with.
 */
static void act_on_reply(struct connection *connection, const struct wire_stripe *answered)
{
	list_for_each(node, &failover_sender_of(connection)->unacked_sends) {
		struct unacked_send *unacked = owner_of(node, struct unacked_send, link);

		if (unacked->number != answered->number || answered->index >= unacked->count)
			continue;

		struct stripe *stripe = &unacked->stripes[answered->index];

		if (stripe->state != STRIPE_OUT ||
		    stripe->endpoint_name != answered->endpoint_name ||
		    connection->peer->data[stripe->path].remote_rail != answered->rail)
			return;
		if (answered->reply == REPLY_ARRIVED)
			replay_note_arrival(unacked, stripe);
		else if (answered->reply == REPLY_LOST)
			replay_repeat(unacked, stripe);
		return;
	}
}

void query_receive_reply(struct connection *connection, const void *message, size_t length)
{
	const struct wire_query *reply = message;
	unsigned int count = reply->header.count;

	if (!connection->is_sender || !connection->is_established || count > WIRE_MAX_QUERIED ||
	    length != wire_query_length(count) +
			      (size_t)connection->peer->rails * connection->lane->address_size) {
		connection_fail_violation(connection, "a malformed reply");
		return;
	}
	learn_write_endpoints(connection, (const uint8_t *)message + wire_query_length(count));
	for (unsigned int i = 0; i < count; i++)
		act_on_reply(connection, &reply->stripes[i]);
}
