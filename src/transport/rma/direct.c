#include "transport/rma/direct.h"

static unsigned int find_paths(struct link *link, const struct piece *piece)
{
	return link->connection.peer->all_paths;
}

static bool start_write(struct link *link, const struct piece *piece, unsigned int path)
{
	struct route *route = &link->connection.peer->data[path];

	return post_has_room(link->group, route) && post_stage(link->group, route, piece);
}

/*
 * A rank may finish without waiting for a last signal. Its CLOSE can still be unread in another
 * rail's queue, so a missing endpoint proves no death. That is left to a keepalive, and to the
 * timer if the rank neither leaves nor dies.
 */
static bool excuses_signal(struct link *link, struct operation *operation,
			   struct fabric_error error)
{
	const struct lane *lane = link->group->lane;

	if (link_has_left(link))
		return true;
	if (!lane->device->settings->keepalive_interval ||
	    fabric_error_scope(lane->provider, error) != SCOPE_ENDPOINT)
		return false;
	link->origin.lost_signal = post_failure(operation, error);
	link->is_watched = true;
	connection_expect(&link->connection);
	return true;
}

static void operation_ended(struct group *group, struct operation *operation,
			    const struct fabric_error *error)
{
	struct rma_request *request = piece_of(operation)->request;

	if (unlikely(!request)) {
		post_release(group, operation, false);
		return;
	}

	struct link *link = request->link;

	if (likely(!error) ||
	    (rma_request_is_bare_signal(request) && excuses_signal(link, operation, *error))) {
		post_complete(group, operation);
		return;
	}
	group_fail(group, link,
		   link_has_left(link) ? link->connection.errors.failure
				       : post_failure(operation, *error));
	post_release(group, operation, false);
}

static void acknowledged(struct link *link, uint64_t first)
{
}

const struct rma_policy rma_direct_policy = {
	.find_paths = find_paths,
	.start_write = start_write,
	.operation_ended = operation_ended,
	.acknowledged = acknowledged,
};
