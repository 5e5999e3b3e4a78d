#include "transport/failover/rma_replay.h"

#include <stdlib.h>

#include "transport/conn/handshake_tx.h"
#include "transport/failover/fence.h"
#include "transport/failover/paths.h"
#include "transport/failover/query.h"
#include "transport/rma/link.h"
#include "transport/rma/target.h"

#define STORE_TIMEOUT SECOND

enum {
	QUERIES_PER_TICK = 4,
	/*
	 * In ticks. A read that has failed waits for at least a whole one, by when the NIC's
	 * earlier writes are taken to be in memory.
	 */
	FAILED_READ_AGE = 2,
	STALLED_READ_AGE = 40,
};

struct unacked_write {
	struct piece piece;
	struct stripe stripe;
};

struct failover_link {
	struct link link;
	struct unacked_write *writes; /* by sequence; NULL before the first */
	uint32_t lost;                /* how many of them are to be written again */
	/* Of the loopback link: what each rail had received by the last two ticks. */
	uint64_t received[MAX_RAILS], received_earlier[MAX_RAILS];
};

static struct failover_link *failover_link_of(const struct link *link)
{
	return (struct failover_link *)(uintptr_t)link;
}

static struct unacked_write *write_at(const struct link *link, uint64_t sequence)
{
	return &failover_link_of(link)->writes[sequence & (link->origin.credit - 1)];
}

static bool is_possible(const struct link *link, const struct piece *piece, unsigned int path)
{
	const struct peer *peer = link->connection.peer;

	return !peer->path[path].is_unusable && post_has_keys(piece, &peer->data[path]);
}

static bool is_usable(const struct link *link, const struct piece *piece, unsigned int path)
{
	const struct path *state = &link->connection.peer->path[path];

	return !state->is_down && link->group->lane->now >= state->reopen_at &&
	       is_possible(link, piece, path);
}

/*
 * Peers may still write through a NIC whose path to itself is down. A flush leaves it out only once
 * it has received nothing for a whole tick, by when its writes are taken to be in memory.
 */
static bool needs_flush(const struct link *loopback, const struct piece *piece, unsigned int rail)
{
	return is_possible(loopback, piece, rail) &&
	       (!loopback->connection.peer->path[rail].is_down ||
		loopback->group->lane->ifaces[rail].received.messages !=
			failover_link_of(loopback)->received_earlier[rail]);
}

static void note_received(struct group *group)
{
	struct failover_link *own = failover_link_of(group->loopback);

	for (int rail = 0; rail < group->lane->iface_count; rail++) {
		own->received_earlier[rail] = own->received[rail];
		own->received[rail] = group->lane->ifaces[rail].received.messages;
	}
}

static unsigned int find_paths(struct link *link, const struct piece *piece)
{
	unsigned int usable = 0;
	bool has_hope = false, is_flush = piece->request->kind == RMA_FLUSH;

	for (unsigned int path = 0; path < link->connection.peer->paths; path++) {
		usable |= (unsigned int)(is_flush ? needs_flush : is_usable)(link, piece, path)
			  << path;
		has_hope = has_hope || usable || is_possible(link, piece, path);
	}
	if (!has_hope)
		group_fail(link->group, link, (struct failure){ .cause = CAUSE_NO_PATH });
	return usable;
}

/* That path, or else the next that can take the piece. NULL if none can now. */
static struct route *find_route(struct link *link, const struct piece *piece, unsigned int first)
{
	struct peer *peer = link->connection.peer;

	for (unsigned int i = 0; i < peer->paths; i++) {
		unsigned int path = (first + i) % peer->paths;
		struct route *route = post_route(link, piece, path);

		if (!is_usable(link, piece, path))
			continue;
		if (post_has_room(link->group, route))
			return route;
		paths_suspect(link->group->lane, peer); /* Its writes may never end. */
	}
	return NULL;
}

static bool stage(struct link *link, struct unacked_write *write, unsigned int path)
{
	struct route *route = find_route(link, &write->piece, path);

	if (!route)
		return false;
	if (route->path != path)
		write->piece.sample = 0;
	write->stripe = (struct stripe){
		.operation = post_stage(link->group, route, &write->piece),
		.posted = link->group->lane->now,
		.endpoint_name = path_of(route)->endpoint_name,
		.state = STRIPE_OUT,
		.path = route->path,
	};
	return true;
}

static bool start_write(struct link *link, const struct piece *piece, unsigned int path)
{
	struct failover_link *own = failover_link_of(link);

	if (!own->writes && !(own->writes = calloc(link->origin.credit, sizeof(*own->writes)))) {
		group_fail(link->group, NULL, (struct failure){ .cause = CAUSE_NO_MEMORY });
		return false;
	}

	struct unacked_write *write = write_at(link, piece->sequence);

	write->piece = *piece;
	return stage(link, write, path);
}

/* Stops waiting for its operation, which a hung NIC may never end, and which can do no harm now. */
static void abandon(struct stripe *stripe)
{
	if (stripe->operation)
		piece_of(stripe->operation)->request = NULL;
	stripe->operation = NULL;
}

static void acknowledged(struct link *link, uint64_t first)
{
	for (uint64_t sequence = first; sequence != link->origin.acknowledged; sequence++) {
		struct unacked_write *write = write_at(link, sequence);

		failover_link_of(link)->lost -= write->stripe.state == STRIPE_UNSENT;
		abandon(&write->stripe);
		rma_request_settle(write->piece.request);
	}
}

static void write_ended(struct link *link, struct operation *operation,
			const struct fabric_error *error)
{
	struct lane *lane = link->group->lane;
	struct stripe *stripe = &write_at(link, piece_of(operation)->sequence)->stripe;

	stripe->operation = NULL;
	if (!error) {
		query_note_delivery(lane, link->connection.peer, stripe);
	} else if (stripe->state != STRIPE_ARRIVED &&
		   !query_note_error(lane, operation->route, stripe,
				     post_failure(operation, *error))) {
		group_fail(link->group, link, post_failure(operation, *error));
	}
}

static void operation_ended(struct group *group, struct operation *operation,
			    const struct fabric_error *error)
{
	const struct piece *piece = piece_of(operation);
	struct link *link = piece->request ? piece->request->link : NULL;

	if (link && piece->is_read && !error) {
		post_complete(group, operation);
		return;
	}
	if (link && piece->is_read &&
	    fabric_error_scope(group->lane->provider, *error) != SCOPE_REQUEST) {
		path_fail(group->lane, &link->connection.peer->data[operation->route->rail],
			  failure_of_fabric("a read", operation->route->iface->rail, *error));
		operation->has_failed = true;
		operation->age = STALLED_READ_AGE - FAILED_READ_AGE;
		return;
	}
	if (link && piece->is_read)
		group_fail(group, link, post_failure(operation, *error));
	else if (link)
		write_ended(link, operation, error);
	post_release(group, operation, !error);
}

const struct rma_policy rma_replay_policy = {
	.confirms = true,
	.find_paths = find_paths,
	.start_write = start_write,
	.operation_ended = operation_ended,
	.acknowledged = acknowledged,
};

static void review_read(struct group *group, struct operation *read)
{
	struct link *link = group->loopback;
	struct piece *piece = piece_of(read);
	struct route *data = &link->connection.peer->data[read->route->rail];

	if (read->age < STALLED_READ_AGE && ++read->age < STALLED_READ_AGE)
		return;
	if (!read->has_failed && !path_of(data)->is_down)
		path_fail(group->lane, data,
			  (struct failure){ .cause = CAUSE_NO_PATH, .rail = data->iface->rail });

	struct route *route = find_route(link, piece, data->next->path);

	if (!route)
		return;
	post_stage(group, route, piece);
	piece->request = NULL;
	if (read->has_failed)
		post_release(group, read, false);
}

static void ask(struct link *link)
{
	struct query query = { &link->connection, QUERIES_PER_TICK, NULL };

	for (uint64_t sequence = link->origin.acknowledged; sequence != link->origin.sent;
	     sequence++)
		query_add_if_due(&query, &write_at(link, sequence)->stripe, sequence, 0);
	query_send(&query);
}

void rma_replay_review(struct group *group)
{
	if (!group->is_connected || group->failure.cause)
		return;
	note_received(group);
	for (uint32_t rank = 0; rank <= group->ranks; rank++)
		if (!group->links[rank]->connection.is_ending)
			ask(group->links[rank]);
	for (uint32_t i = 0; group->operations.used && i < group->operations.touched; i++) {
		struct operation *operation = pool_entry(&group->operations, i);

		if (operation->kind == OPERATION_RMA && piece_of(operation)->is_read &&
		    piece_of(operation)->request)
			review_read(group, operation);
	}
}

/*
 * A store that has landed must not go again, since a kernel may have seen the word and reset it.
 * So where its immediate is lost, the NIC's own report counts, and is waited for a while.
 */
static enum reply judge_lost_store(struct link *link, const struct stripe *stripe,
				   uint64_t sequence)
{
	if (stripe->is_acknowledged) {
		target_take_store(link, sequence);
		return REPLY_ARRIVED;
	}
	return stripe->operation && link->group->lane->now - stripe->posted < STORE_TIMEOUT
		       ? REPLY_NONE
		       : REPLY_LOST;
}

static void act_on_reply(struct connection *connection, const struct wire_stripe *answered)
{
	struct link *link = link_of(connection);

	if (answered->number - link->origin.acknowledged >=
	    link->origin.sent - link->origin.acknowledged)
		return;

	struct stripe *stripe = &write_at(link, answered->number)->stripe;
	enum reply reply = query_judge(connection, stripe, answered);

	if (reply == REPLY_LOST && link == link->group->loopback)
		reply = judge_lost_store(link, stripe, answered->number);
	if (reply == REPLY_ARRIVED)
		stripe->state = STRIPE_ARRIVED;
	if (reply != REPLY_LOST)
		return;
	connection->peer->data[stripe->path].iface->counts.replays++;
	abandon(stripe);
	stripe->state = STRIPE_UNSENT;
	failover_link_of(link)->lost++;
	connection_stall(connection);
}

static bool read_control(struct connection *connection, const void *message, size_t length)
{
	uint8_t type = ((const struct wire_header *)message)->type;

	if (type == WIRE_QUERY && link_of(connection)->group->is_connected)
		fence_receive_query(connection, message, length);
	else if (type == WIRE_REPLY && link_of(connection)->group->is_connected)
		query_receive_reply(connection, message, length, act_on_reply);
	else
		return link_read_control(connection, message, length);
	return true;
}

static bool has_stripe(const struct connection *connection, const struct wire_stripe *stripe)
{
	return target_has_write(link_of(connection), stripe->number);
}

static bool repeat_lost_writes(struct link *link)
{
	struct failover_link *own = failover_link_of(link);
	uint32_t lost = own->lost;

	for (uint64_t sequence = link->origin.acknowledged; own->lost; sequence++) {
		struct unacked_write *write = write_at(link, sequence);

		if (write->stripe.state != STRIPE_UNSENT)
			continue;
		write->piece.sample = 0;
		if (!stage(link, write, (write->stripe.path + 1u) % link->connection.peer->paths)) {
			connection_stall(&link->connection);
			break;
		}
		own->lost--;
	}
	return own->lost != lost;
}

static bool resume(struct connection *connection)
{
	bool progressed = !connection->is_ending && repeat_lost_writes(link_of(connection));

	return link_resume(connection) || progressed;
}

static void init(struct connection *connection)
{
	link_init(connection);
	paths_steer(connection);
}

static void release(struct connection *connection)
{
	free(failover_link_of(link_of(connection))->writes);
	link_release(connection);
}

const struct connection_ops failover_link_ops = {
	.size = sizeof(struct failover_link),
	.init = init,
	.write_control = link_write_control,
	.read_control = read_control,
	.resume = resume,
	.has_stripe = has_stripe,
	.peer_left = link_peer_left,
	.stop = link_stop,
	.release = release,
};
