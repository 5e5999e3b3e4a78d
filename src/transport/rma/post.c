#include "transport/rma/post.h"

#include "transport/lane/refusal.h"

static bool uses_own_body(const struct piece *piece)
{
	return piece->action == ACTION_RECORD || piece->request->kind >= RMA_FLUSH;
}

static const struct region *local_region(const struct piece *piece)
{
	const struct rma_request *request = piece->request;

	return uses_own_body(piece) ? request->link->group->operations_region
				    : request->local.window->region;
}

static const struct window_part *remote_part(const struct piece *piece)
{
	const struct link *link = piece->request->link;
	const struct window *window = piece->action == ACTION_RECORD
					      ? link->group->mailbox
					      : piece->request->remote.window;

	return &window->parts[link->rank];
}

bool post_has_keys(const struct piece *piece, const struct route *route)
{
	return region_is_on_rail(local_region(piece), route->rail) &&
	       remote_part(piece)->keys[route->remote_rail] != REGION_NO_KEY;
}

static ALWAYS_INLINE struct operation *reserve(struct group *group, struct route *route,
					       const struct piece *piece)
{
	struct operation *operation = pool_take(&group->operations);

	route->endpoint->sends++;
	route->operations++;
	operation->route = route;
	operation->kind = OPERATION_RMA;
	operation->may_be_stuck = false;
	operation->age = 0;
	*piece_of(operation) = *piece;
	schedule_note_post(operation, piece->length, piece->sample);
	return operation;
}

static void stage(struct group *group, struct operation *operation)
{
	list_append(&group->staged[operation->route->rail], &operation->link);
	group->staged_count++;
	group_defer(group);
}

struct operation *post_stage(struct group *group, struct route *route, const struct piece *piece)
{
	struct operation *operation = reserve(group, route, piece);

	stage(group, operation);
	return operation;
}

void post_release(struct group *group, struct operation *operation, bool has_arrived)
{
	struct route *route = operation->route;

	schedule_note_end(group->lane, operation, has_arrived);
	route->endpoint->sends--;
	route->operations--;
	operation->kind = OPERATION_FREE;
	pool_return(&group->operations, operation);
}

void post_complete(struct group *group, struct operation *operation)
{
	const struct piece_body *body = (const struct piece_body *)operation->body;
	struct rma_request *request = body->piece.request;

	if (request->kind == RMA_LOAD)
		request->value = body->word;
	else if (request->kind == RMA_GET)
		tally_add(&operation->route->iface->received, body->piece.length);
	post_release(group, operation, true);
	rma_request_settle(request);
}

struct failure post_failure(struct operation *operation, struct fabric_error error)
{
	static const char *const names[] = {
		[RMA_PUT] = "a put",
		[RMA_GET] = "a get",
		[RMA_ANSWER] = "the answer to a get",
		[RMA_FLUSH] = "a flush",
		[RMA_LOAD] = "the read of a signal",
		[RMA_STORE] = "the write of a signal",
	};
	const struct piece *piece = piece_of(operation);
	uint8_t kind = piece->request->kind;

	return (struct failure){
		.cause = kind >= RMA_FLUSH ? CAUSE_OWN_NIC : CAUSE_FABRIC,
		.what = kind == RMA_PUT && piece->action == ACTION_RECORD ? "a signal"
									  : names[kind],
		.rail = operation->route->iface->rail,
		.error = error,
	};
}

static struct wire_record record_of(const struct rma_request *request)
{
	if (request->kind == RMA_PUT)
		return (struct wire_record){ .kind = RECORD_SIGNAL,
					     .defines = request->defines,
					     .window = request->signal.window->number,
					     .offset = request->signal.offset,
					     .value = request->value };
	return (struct wire_record){
		.kind = RECORD_GET,
		.window = request->remote.window->number,
		.offset = request->remote.offset,
		.into = { request->local.offset, request->local.window->number, request->size },
	};
}

static uint64_t immediate_of(const struct link *link, const struct piece *piece)
{
	uint32_t place = link->origin.first_place + (piece->sequence & link->group->sequence_mask);

	return immediate_with_length(place << ACTION_BITS | piece->action, piece->length);
}

static int post(struct operation *operation, uint64_t flags)
{
	struct piece_body *body = (struct piece_body *)operation->body;
	const struct piece *piece = &body->piece;
	const struct rma_request *request = piece->request;
	const struct link_origin *origin = &request->link->origin;
	const struct region *region = local_region(piece);
	const struct window_part *part = remote_part(piece);
	struct route *route = operation->route;
	struct local_buffer local = { { body, piece->length },
				      region->on_rail[route->rail].descriptor };
	struct remote_buffer remote = { route->address,
					part->address + request->remote.offset + piece->offset,
					part->keys[route->remote_rail] };

	if (piece->action == ACTION_RECORD) {
		body->record = record_of(request);
		remote.address = part->address +
				 sizeof(body->record) * (origin->first_record +
							 (piece->sequence & (origin->credit - 1)));
	} else if (uses_own_body(piece)) {
		body->word = request->value;
	} else {
		local.bytes.iov_base = region->start + request->local.offset + piece->offset;
	}
	if (piece->is_read)
		return post_read(route->endpoint, local, remote, &operation->context);

	uint64_t immediate = immediate_of(request->link, piece);

	return post_write_with_flags(route->endpoint, local, remote, &immediate, flags,
				     &operation->context);
}

static ALWAYS_INLINE void note_result(struct group *group, struct operation *operation, int error)
{
	if (likely(!error)) {
		route_note_post(operation->route);
		return;
	}
	operation->route->iface->counts.errors++;
	group->policy->operation_ended(group, operation, &(struct fabric_error){ .code = error });
}

void post_whole_put(struct route *route, struct rma_request *request, uint16_t action,
		    bool more_follow)
{
	struct link *link = request->link;
	struct group *group = link->group;
	const struct piece piece = { request, .length = request->size,
				     .sequence = (uint32_t)link->origin.sent++, .action = action };
	struct operation *operation = reserve(group, route, &piece);

	if (more_follow || group->staged_count) {
		stage(group, operation);
		return;
	}

	const struct region *region = request->local.window->region;
	const struct window_part *part = &request->remote.window->parts[link->rank];
	struct local_buffer local = { { region->start + request->local.offset, piece.length },
				      region->on_rail[route->rail].descriptor };
	struct remote_buffer remote = { route->address, part->address + request->remote.offset,
					part->keys[route->remote_rail] };
	uint64_t immediate = immediate_of(link, &piece);
	int error = post_write(route->endpoint, local, remote, &immediate, &operation->context);

	if (unlikely(error == POST_REFUSED)) {
		route->iface->counts.retries++;
		stage(group, operation);
	} else {
		note_result(group, operation, error);
	}
}

static void unstage(struct group *group, struct operation *operation)
{
	list_remove(&operation->link);
	group->staged_count--;
}

/* Only a write is sure to ring the doorbell for those before it. */
static bool next_is_write(const struct list *staged, const struct list *node)
{
	return node->next != staged &&
	       !piece_of(owner_of(node->next, struct operation, link))->is_read;
}

/* tcp refuses for ever once a rank has left, and a deregistration may be waiting for the piece. */
static int note_refusal(const struct link *link, struct route *route)
{
	const struct lane *lane = link->group->lane;

	return link_has_left(link) && lane->provider->makes_connections
		       ? -FI_ENOTCONN
		       : route_note_refusal(route, lane->device->settings->peer_timeout * SECOND);
}

/*
 * Room in efa-direct's send queue is counted, so it should refuse nothing. If it refuses the end of
 * a batch all the same, it may have dropped the rest, and that is an error. Failover could recover
 * those writes but not their operations, and so makes no batches.
 */
static bool post_on_rail(struct group *group, struct list *staged)
{
	struct lane *lane = group->lane;
	bool batches = lane->provider->is_efa_direct && !group->policy->confirms;
	bool progressed = false, is_held = false;
	const struct route *refusing = NULL;

	list_for_each_safe(node, staged) {
		struct operation *operation = owner_of(node, struct operation, link);
		struct route *route = operation->route;
		const struct piece *piece = piece_of(operation);

		/* After a failure, the windows that it names may be gone. */
		if (unlikely(group->failure.cause || !piece->request)) {
			unstage(group, operation);
			post_release(group, operation, false);
			continue;
		}
		if (unlikely(route == refusing))
			continue;

		bool holds = batches && !piece->is_read && next_is_write(staged, node);
		int error = post(operation, holds ? FI_MORE : 0);

		if (unlikely(error == POST_REFUSED) && !is_held) {
			error = note_refusal(piece->request->link, route);
			route->iface->counts.retries++;
			if (error == POST_REFUSED && batches)
				break;
			refusing = route;
			if (error == POST_REFUSED)
				continue;
		}
		unstage(group, operation);
		progressed = true;
		is_held = holds;
		note_result(group, operation, error);
	}
	return progressed;
}

bool post_staged(struct group *group)
{
	bool progressed = false;

	for (int rail = 0; group->staged_count && rail < group->lane->iface_count; rail++)
		if (!list_is_empty(&group->staged[rail]))
			progressed |= post_on_rail(group, &group->staged[rail]);
	if (group->staged_count)
		group_defer(group);
	return progressed;
}
