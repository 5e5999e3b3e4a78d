#include "transport/failover/query.h"

#include "transport/conn/errors.h"
#include "transport/conn/handshake_tx.h"
#include "transport/failover/paths.h"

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

bool query_note_error(struct lane *lane, const struct route *route, struct stripe *stripe,
		      struct failure failure)
{
	enum error_scope scope = fabric_error_scope(lane->provider, failure.error);

	stripe->next_query = lane->now;
	/*
	 * If only the endpoint is missing, it was fenced for another sender, and the path is sound.
	 */
	if (scope == SCOPE_PATH)
		path_fail(lane, route,
			  failure_of_fabric(failure.what, failure.rail, failure.error));
	return scope != SCOPE_REQUEST;
}

void query_send(struct query *query)
{
	struct operation *tx = query->tx;

	query->tx = NULL;
	if (tx)
		control_tx_send(query->connection->lane, tx,
				wire_query_length(header_of(tx)->count));
}

void query_add_if_due(struct query *query, struct stripe *stripe, uint64_t number,
		      unsigned int index)
{
	struct connection *connection = query->connection;
	struct lane *lane = connection->lane;

	look_for_stalled_write(lane, connection->peer, stripe);
	if (!is_due(lane, connection->peer, stripe))
		return;
	if (!query->tx) {
		if (!query->messages || !(query->tx = control_tx_take(connection, WIRE_QUERY)))
			return;
		query->messages--;
	}

	struct wire_query *message = (struct wire_query *)query->tx->body;

	message->stripes[message->header.count++] = (struct wire_stripe){
		.number = number,
		.endpoint_name = stripe->endpoint_name,
		.index = (uint8_t)index,
		.rail = connection->peer->data[stripe->path].remote_rail,
	};
	stripe->queries += stripe->queries < QUICK_QUERIES;
	stripe->next_query =
		lane->now + (stripe->queries < QUICK_QUERIES ? QUICK_INTERVAL : SLOW_INTERVAL);
	if (message->header.count == WIRE_MAX_QUERIED)
		query_send(query);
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

enum reply query_judge(const struct connection *connection, const struct stripe *stripe,
		       const struct wire_stripe *answered)
{
	return stripe->state == STRIPE_OUT && stripe->endpoint_name == answered->endpoint_name &&
			       connection->peer->data[stripe->path].remote_rail == answered->rail
		       ? (enum reply)answered->reply
		       : REPLY_NONE;
}

void query_receive_reply(struct connection *connection, const void *message, size_t length,
			 void (*act)(struct connection *connection,
				     const struct wire_stripe *answered))
{
	const struct wire_query *reply = message;
	unsigned int count = reply->header.count;

	if (!connection->is_established || count > WIRE_MAX_QUERIED ||
	    length != wire_query_length(count) +
			      (size_t)connection->peer->rails * connection->lane->address_size) {
		connection_fail_violation(connection, "a malformed reply");
		return;
	}
	learn_write_endpoints(connection, (const uint8_t *)message + wire_query_length(count));
	for (unsigned int i = 0; i < count; i++)
		act(connection, &reply->stripes[i]);
}
