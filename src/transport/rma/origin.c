#include "transport/rma/origin.h"

#include <stdlib.h>

#include "transport/rma/plan.h"

/*
 * Each chunk of a long request is planned anew, so that it follows the load and the rails' rates.
 */
enum { MAX_CHUNK = 16 << 20 };

static bool has_credit(const struct link *link)
{
	return link->origin.sent - link->origin.acknowledged < link->origin.credit;
}

static bool start_read(struct link *link, const struct piece *piece, unsigned int path)
{
	struct route *route = post_route(link, piece, path);

	return post_has_room(link->group, route) && post_stage(link->group, route, piece);
}

/* Returns false if the piece has to wait. */
static bool start_piece(struct link *link, struct piece *piece, unsigned int path)
{
	piece->sequence = (uint32_t)link->origin.sent;
	if (piece->is_read ? !start_read(link, piece, path)
			   : !link->group->policy->start_write(link, piece, path))
		return false;
	link->origin.sent += !piece->is_read;
	piece->request->unfinished++;
	return true;
}

static struct signal signal_of(const struct rma_request *request)
{
	return (struct signal){ request->signal.offset, request->value,
				request->signal.window->number };
}

/* WIRE_SIGNALS is prime, so words at any stride spread over the table. */
static unsigned int entry_of(struct signal signal)
{
	return ((uint32_t)(signal.offset / sizeof(uint64_t)) + 97 * signal.window +
		211 * (uint32_t)signal.value) %
	       WIRE_SIGNALS;
}

/* The action that stands for the request's signal at the target, or ACTION_NONE. */
static ALWAYS_INLINE uint16_t find_action(const struct rma_request *request)
{
	const struct signal *defined = request->link->origin.defined;
	struct signal signal = signal_of(request);
	unsigned int entry = entry_of(signal);

	return defined && defined[entry].window == signal.window &&
			       defined[entry].offset == signal.offset &&
			       defined[entry].value == signal.value
		       ? (uint16_t)(ACTION_FIRST_SIGNAL + entry)
		       : ACTION_NONE;
}

static uint16_t last_action(const struct rma_request *request)
{
	if (request->kind == RMA_ANSWER)
		return ACTION_ANSWER;
	return request->signal.window ? find_action(request) : ACTION_NONE;
}

static bool plan_chunk(struct link *link, struct rma_request *request, const struct piece *piece)
{
	unsigned int paths = link->group->policy->find_paths(link, piece);
	uint32_t chunk = MIN(request->size - request->cut,
			     MIN(MAX_CHUNK, link->connection.params.max_transfer));

	if (!paths)
		return false;
	request->stripes = plan_stripes(link->group->lane, link->connection.peer, chunk, paths);
	request->chunk_end = request->cut + chunk;
	return true;
}

static bool cut_stripe(struct link *link, struct rma_request *request)
{
	struct peer *peer = link->connection.peer;
	struct piece piece = { request, request->cut, .is_read = request->kind == RMA_GET };

	if ((!piece.is_read && !has_credit(link)) ||
	    (!request->stripes.count && !plan_chunk(link, request, &piece)))
		return false;

	struct cut cut = schedule_cut(link->group->lane, peer, request->stripes,
				      request->chunk_end - request->cut);
	const struct route *route = &peer->data[cut.path];

	piece.length = cut.length;
	piece.sample = request->stripes.sample;
	if (request->cut + cut.length == request->size)
		piece.action = last_action(request);
	if (!start_piece(link, &piece, cut.path))
		return false;
	if (!piece.is_read)
		tally_add(&route->endpoint->sent, cut.length);
	route->iface->counts.puts += !request->cut && request->kind == RMA_PUT;
	route->iface->counts.gets += !request->cut && request->kind == RMA_GET;
	if (piece.action >= ACTION_FIRST_SIGNAL) {
		request->owes_record = false;
		route->iface->counts.signals++;
	}
	schedule_advance(&request->stripes, cut);
	request->cut += cut.length;
	return true;
}

/* A bare signal has no write to ride on, so defining it would only evict one that has. */
static uint16_t choose_definition(struct link *link, const struct rma_request *request)
{
	if (request->kind != RMA_PUT || !request->size)
		return ACTION_NONE;
	if (!link->origin.defined)
		link->origin.defined = calloc(WIRE_SIGNALS, sizeof(struct signal));
	return link->origin.defined ? (uint16_t)(ACTION_FIRST_SIGNAL + entry_of(signal_of(request)))
				    : ACTION_NONE;
}

/* A record has to wait for the link's staged writes in any case, and so shares their doorbell. */
static unsigned int path_of_record(struct link *link, unsigned int paths)
{
	struct peer *peer = link->connection.peer;

	for (unsigned int left = paths & ~peer->rates.slow_paths; left; left &= left - 1) {
		const struct route *route = &peer->data[__builtin_ctz(left)];
		const struct list *staged = &link->group->staged[route->rail];

		if (!list_is_empty(staged) &&
		    owner_of(staged->previous, struct operation, link)->route == route)
			return route->path;
	}
	return (unsigned int)__builtin_ctz(
		schedule_plan(link->group->lane, peer, sizeof(struct wire_record), paths).paths);
}

static bool cut_record(struct link *link, struct rma_request *request)
{
	struct piece piece = { request, .length = sizeof(struct wire_record),
			       .action = ACTION_RECORD };
	unsigned int paths = has_credit(link) ? link->group->policy->find_paths(link, &piece) : 0;

	if (!paths)
		return false;

	const struct route *route = &link->connection.peer->data[path_of_record(link, paths)];

	request->defines = choose_definition(link, request);
	if (!start_piece(link, &piece, route->path))
		return false;
	if (request->defines)
		link->origin.defined[request->defines - ACTION_FIRST_SIGNAL] = signal_of(request);
	route->iface->counts.signals += request->kind == RMA_PUT;
	route->iface->counts.gets += request->kind == RMA_GET;
	request->owes_record = false;
	return true;
}

/*
 * All loads and stores of a word take the same NIC while it works, since only that keeps them in
 * order on their way to the GPU.
 */
static unsigned int path_of_word(const struct rma_request *request, unsigned int paths)
{
	const struct link *link = request->link;
	uint64_t address =
		(uintptr_t)request->remote.window->region->start + request->remote.offset;
	unsigned int own =
		(unsigned int)(address / sizeof(uint64_t) % link->connection.peer->paths);

	return 1u << own & paths ? 1u << own : paths & -paths;
}

static bool cut_loopback(struct link *link, struct rma_request *request)
{
	struct piece piece = { request, .length = request->size,
			       .is_read = request->kind != RMA_STORE };
	uint8_t *left = &request->stripes.paths;
	unsigned int paths = link->group->policy->find_paths(link, &piece);

	if (!paths)
		return false;
	/* A NIC that had no room may have gone down since, and never have any. */
	*left &= (uint8_t)paths;
	if (!*left)
		*left = (uint8_t)(request->kind == RMA_FLUSH ? paths
							     : path_of_word(request, paths));
	for (; *left; *left &= (uint8_t)(*left - 1))
		if ((!piece.is_read && !has_credit(link)) ||
		    !start_piece(link, &piece, (unsigned int)__builtin_ctz(*left)))
			return false;
	return true;
}

static bool cut_all(struct link *link, struct rma_request *request)
{
	if (request->kind >= RMA_FLUSH)
		return cut_loopback(link, request);
	while (request->cut < request->size)
		if (!cut_stripe(link, request))
			return false;
	return !request->owes_record || cut_record(link, request);
}

static void advance(struct link *link)
{
	struct list *next = link->origin.uncut->in_link.next;

	link->origin.uncut =
		next == &link->origin.requests ? NULL : owner_of(next, struct rma_request, in_link);
}

bool origin_resume(struct link *link)
{
	uint32_t staged = link->group->staged_count;

	for (struct rma_request *request;
	     (request = link->origin.uncut) && !link->connection.is_ending;) {
		if (!cut_all(link, request)) {
			/* An ACK resumes the link that waits for it. */
			if (has_credit(link) || request->kind != RMA_PUT)
				connection_stall(&link->connection);
			break;
		}
		advance(link);
		rma_request_settle(request);
	}
	return link->group->staged_count != staged;
}

static ALWAYS_INLINE void enlist(struct link *link, struct rma_request *request)
{
	request->unfinished = 1;
	request->tested_at = link->group->lane->polls;
	list_append(&link->origin.requests, &request->in_link);
	connection_expect(&link->connection);
}

void origin_start(struct rma_request *request)
{
	struct link *link = request->link;

	request->cut = 0;
	request->stripes = (struct stripes){ 0 };
	request->owes_record = request->signal.window;
	enlist(link, request);
	if (request->kind == RMA_GET && link->group->policy->confirms) {
		request->cut = request->size;
		request->owes_record = true;
		request->unfinished++;
		list_append(&link->origin.gets, &request->in_gets);
	}
	if (link->origin.uncut)
		return;
	link->origin.uncut = request;
	origin_resume(link);
}

/* The route of a put that is a single write and waits for nothing, or NULL. */
static ALWAYS_INLINE struct route *find_direct_route(struct link *link, uint32_t size)
{
	const struct group *group = link->group;

	if (size > link->connection.params.max_transfer || link->origin.uncut ||
	    group->policy->confirms || !has_credit(link))
		return NULL;

	struct route *route = plan_whole(group->lane, link->connection.peer, size);

	return route && post_has_room(group, route) ? route : NULL;
}

void origin_start_put(struct rma_request *request, bool more_follow)
{
	struct link *link = request->link;
	bool has_signal = request->signal.window;
	uint16_t action = has_signal ? find_action(request) : ACTION_NONE;
	struct route *route = has_signal && !action ? NULL : find_direct_route(link, request->size);

	if (unlikely(!route)) {
		origin_start(request);
		return;
	}
	enlist(link, request);
	tally_add(&route->endpoint->sent, request->size);
	route->iface->counts.puts++;
	route->iface->counts.signals += has_signal;
	post_whole_put(route, request, action, more_follow);
}

void origin_take_ack(struct link *link, uint64_t retired)
{
	uint64_t first = link->origin.acknowledged;

	if (retired > link->origin.sent) {
		link_fail_violation(link, "an acknowledgement of a write that was never sent");
	} else if (retired > first) {
		link->origin.acknowledged = retired;
		link->group->policy->acknowledged(link, first);
		origin_resume(link);
	}
}

bool origin_take_answer(struct link *link)
{
	struct list *oldest = link->origin.gets.next;

	if (oldest == &link->origin.gets ||
	    owner_of(oldest, struct rma_request, in_gets)->owes_record)
		return false;
	list_remove(oldest);
	rma_request_settle(owner_of(oldest, struct rma_request, in_gets));
	return true;
}

void origin_settle(struct link *link)
{
	struct group *group = link->group;
	bool is_uncut = false;

	list_for_each(node, &link->origin.requests) {
		const struct rma_request *request = owner_of(node, struct rma_request, in_link);

		is_uncut |= request == link->origin.uncut;
		if (!rma_request_is_bare_signal(request) && (is_uncut || group->policy->confirms)) {
			group_fail(group, link, link->connection.errors.failure);
			return;
		}
	}
	for (struct rma_request *request; (request = link->origin.uncut);) {
		advance(link);
		rma_request_settle(request);
	}
	origin_take_ack(link, link->origin.sent);
}
