#include "transport/doubts.h"

#include "transport/flight.h"
#include "transport/packet.h"
#include "transport/paths.h"

/* A receiver does not answer while it fences, which is brief; nor while it is paused. */
#define QUICK_INTERVAL (40 * MILLISECOND)
#define SLOW_INTERVAL SECOND
#define WRITE_STALL (3 * SECOND)
#define LONE_WRITE_STALL (20 * SECOND)
#define NO_TARGET_REST (250 * MILLISECOND)

enum { QUICK_QUERIES = 12 };

/*
 * Probes take another endpoint and traffic class, so a path may answer them and yet carry no write.
 * That is soon told from congestion if a write which began no earlier has got through.
 */
static void look_for_stalled_write(struct lane *lane, struct peer *peer,
				   const struct stripe *stripe)
{
	struct route *route = &peer->data[stripe->path];
	uint64_t patience = peer->latest_written >= stripe->posted ? WRITE_STALL : LONE_WRITE_STALL;

	if (stripe->state == STRIPE_OUT && !stripe->next_query &&
	    lane->now - stripe->posted > patience &&
	    peer->latest_answered > stripe->posted + patience)
		path_fail(lane, route,
			  (struct failure){ .cause = CAUSE_NO_PATH, .rail = route->port->rail });
}

static bool is_due(const struct lane *lane, const struct peer *peer, const struct stripe *stripe)
{
	if (stripe->state != STRIPE_OUT)
		return false;
	return (stripe->next_query && lane->now >= stripe->next_query) ||
	       (!stripe->queries && peer->path[stripe->path].is_down);
}

static void add(struct wire_query *query, const struct flight *flight, struct stripe *stripe)
{
	const struct connection *connection = flight->request->connection;

	query->stripes[query->header.count++] = (struct wire_stripe){
		.number = flight->number,
		.target = stripe->target,
		.index = (uint8_t)(stripe - flight->stripes),
		.rail = connection->peer->data[stripe->path].remote_rail,
	};
	stripe->queries += stripe->queries < QUICK_QUERIES;
	stripe->next_query = connection->lane->now +
			     (stripe->queries < QUICK_QUERIES ? QUICK_INTERVAL : SLOW_INTERVAL);
}

/* What does not fit into one query waits for the next round. */
static void ask(struct connection *connection)
{
	struct lane *lane = connection->lane;
	struct operation *packet = NULL;
	struct wire_query *query = NULL;

	list_for_each(node, &connection->sender.flights) {
		struct flight *flight = owner_of(node, struct flight, link);

		for (unsigned int i = 0; i < flight->count; i++) {
			look_for_stalled_write(lane, connection->peer, &flight->stripes[i]);
			if (!is_due(lane, connection->peer, &flight->stripes[i]))
				continue;
			if (!packet && !(packet = packet_take(connection, WIRE_QUERY)))
				return;
			query = (struct wire_query *)packet->body;
			if (query->header.count < WIRE_MAX_DOUBTS)
				add(query, flight, &flight->stripes[i]);
		}
	}
	if (packet)
		packet_send(lane, packet, wire_query_length(query->header.count));
}

/* With failover no post fails a connection at once, so the lists stay as they are. */
void doubts_raise(struct lane *lane)
{
	list_for_each(node, &lane->flying) {
		struct connection *connection = owner_of(node, struct connection, sender.in_flying);

		if (!connection->is_troubled)
			ask(connection);
	}
}

/* A late verdict may bring back a closed target. A write to it fails, and the next mends that. */
static void learn_targets(struct connection *connection, const uint8_t *addresses)
{
	struct lane *lane = connection->lane;
	struct peer *peer = connection->peer;

	for (struct route *route = peer->data; route < peer->data + peer->paths; route++) {
		const uint8_t *address =
			addresses + (size_t)route->remote_rail * lane->address_size;
		struct path *path = path_of(route);

		if (path->is_unusable)
			continue;
		path->no_target_until =
			peer_aim(lane, route, address) ? lane->now + NO_TARGET_REST : 0;
	}
}

/* It counts only for the target that the stripe last went to: any earlier write is dealt with. */
static void obey(struct connection *connection, const struct wire_stripe *judged)
{
	list_for_each(node, &connection->sender.flights) {
		struct flight *flight = owner_of(node, struct flight, link);

		if (flight->number != judged->number || judged->index >= flight->count)
			continue;

		struct stripe *stripe = &flight->stripes[judged->index];

		if (stripe->state != STRIPE_OUT || stripe->target != judged->target ||
		    connection->peer->data[stripe->path].remote_rail != judged->rail)
			return;
		if (judged->verdict == VERDICT_HAVE)
			flight_note_arrival(flight, stripe);
		else if (judged->verdict == VERDICT_LACK)
			flight_repeat(flight, stripe);
		return;
	}
}

void doubts_receive_verdict(struct connection *connection, const void *message, size_t length)
{
	const struct wire_query *verdict = message;
	unsigned int count = verdict->header.count;

	if (!connection->is_sender || !connection->is_established || count > WIRE_MAX_DOUBTS ||
	    length != wire_query_length(count) +
			      (size_t)connection->peer->rails * connection->lane->address_size) {
		connection_fail_violation(connection, "a malformed verdict");
		return;
	}
	learn_targets(connection, (const uint8_t *)message + wire_query_length(count));
	for (unsigned int i = 0; i < count; i++)
		obey(connection, &verdict->stripes[i]);
}
