#include "transport/failover/replay.h"

#include "transport/conn/handshake_tx.h"
#include "transport/failover/paths.h"
#include "transport/p2p/advert_rx.h"
#include "transport/p2p/eager_tx.h"
#include "transport/p2p/write.h"

static struct unacked_send *unacked_of(const struct request *request)
{
	const struct lane *lane = request->connection->lane;

	return &lane->failover->unacked_sends[request -
					      (const struct request *)lane->conn.requests.memory];
}

static ALWAYS_INLINE bool has_keys_for(const struct request *request, const struct route *route)
{
	return region_is_on_rail(request->mr->region, route->rail) &&
	       write_target(request->connection, route, request->key_slot, 0).key != REGION_NO_KEY;
}

/* The last place in a send queue is for flushes, as writes that are stuck may hold all others. */
static bool has_room(const struct lane *lane, const struct route *route)
{
	const struct endpoint *endpoint = route->endpoint;

	return transfer_has_room(lane, route) &&
	       (!endpoint->sends || endpoint->sends + 1 < endpoint->max_sends);
}

static ALWAYS_INLINE bool is_usable(const struct lane *lane, const struct request *request,
				    const struct route *route)
{
	const struct path *path = path_of(route);

	return !path->is_down && lane->now >= path->reopen_at && has_keys_for(request, route);
}

/* The stripe's own path, or else the next that can take it. NULL if none can now. */
static struct route *find_route(struct lane *lane, const struct request *request,
				const struct stripe *stripe)
{
	struct peer *peer = request->connection->peer;
	struct route *route = &peer->data[stripe->path];

	for (unsigned int tries = peer->paths; tries; tries--, route = route->next) {
		if (!is_usable(lane, request, route))
			continue;
		if (has_room(lane, route))
			return route;
		paths_suspect(lane, peer); /* It may be full of writes that will never end. */
	}
	return NULL;
}

static ALWAYS_INLINE int post_stripe(struct lane *lane, struct unacked_send *unacked,
				     unsigned int index, struct route *route)
{
	struct request *request = unacked->request;
	struct stripe *stripe = &unacked->stripes[index];
	struct operation *operation = transfer_begin(lane, request, route, OPERATION_TRANSFER);
	uint64_t immediate = immediate_with_length(
		request->immediate + index * IMMEDIATE_NEXT_STRIPE, stripe->length);
	int error = post_write(route->endpoint,
			       request_buffer(request, route->rail, stripe->offset, stripe->length),
			       write_target(request->connection, route, request->key_slot,
					    request->remote_address + stripe->offset),
			       unacked->has_immediates ? &immediate : NULL, &operation->context);

	if (unlikely(error)) {
		transfer_return(lane, operation);
		return error;
	}
	tally_add(&route->endpoint->sent, stripe->length);
	if (route->path != stripe->path)
		unacked->sample = 0;
	schedule_note_post(operation, stripe->length, unacked->sample);
	operation->kind = OPERATION_STRIPE;
	operation->stripe = stripe;
	stripe->operation = operation;
	stripe->posted = lane->now;
	stripe->endpoint_name = path_of(route)->endpoint_name;
	stripe->state = STRIPE_OUT;
	stripe->path = route->path;
	return 0;
}

static int post_unsent(struct request *request)
{
	struct lane *lane = request->connection->lane;
	struct unacked_send *unacked = unacked_of(request);

	for (unsigned int index = 0; index < unacked->count; index++) {
		if (unacked->stripes[index].state != STRIPE_UNSENT)
			continue;

		struct route *route = find_route(lane, request, &unacked->stripes[index]);
		int error = route ? post_stripe(lane, unacked, index, route) : POST_REFUSED;

		if (error && error != POST_REFUSED) {
			route->iface->counts.errors++;
			path_fail(lane, route,
				  failure_of_fabric("a write", route->iface->rail,
						    (struct fabric_error){ .code = error }));
		}
		if (error)
			return POST_REFUSED;
	}
	return 0;
}

static int post_written(struct request *request)
{
	struct connection *connection = request->connection;
	struct operation *tx = control_tx_take(connection, WIRE_WRITTEN);
	const struct unacked_send *unacked = unacked_of(request);

	if (!tx)
		return POST_REFUSED;

	struct wire_written *written = (struct wire_written *)tx->body;

	written->number = unacked->number;
	written->size = request->size;
	for (unsigned int i = 0; i < unacked->count; i++)
		written->header.count |=
			1u << connection->peer->data[unacked->stripes[i].path].remote_rail;
	control_tx_send(connection->lane, tx, sizeof(*written));
	return 0;
}

/* The paths that could take it now; or if there are none, those that it can wait for. */
static unsigned int find_paths(const struct lane *lane, const struct request *request)
{
	const struct peer *peer = request->connection->peer;
	unsigned int usable = 0, possible = 0;

	for (const struct route *route = peer->data; route < peer->data + peer->paths; route++) {
		if (is_usable(lane, request, route))
			usable |= 1u << route->path;
		else if (!path_of(route)->is_unusable && has_keys_for(request, route))
			possible |= 1u << route->path;
	}
	return usable ? usable : possible & -possible;
}

static void add_stripe(struct unacked_send *unacked, uint32_t offset, struct cut cut)
{
	unacked->stripes[unacked->count++] = (struct stripe){
		.offset = offset,
		.length = cut.length,
		.state = STRIPE_UNSENT,
		.path = (uint8_t)cut.path,
	};
}

static void cut_by_schedule(const struct lane *lane, struct unacked_send *unacked,
			    unsigned int paths)
{
	struct peer *peer = unacked->request->connection->peer;
	uint32_t size = unacked->request->size, offset = 0;
	struct stripes stripes = schedule_plan(lane, peer, size, paths);

	unacked->sample = stripes.sample;
	while (stripes.count) {
		struct cut cut = schedule_cut(lane, peer, stripes, size - offset);

		add_stripe(unacked, offset, cut);
		schedule_advance(&stripes, cut);
		offset += cut.length;
	}
}

/* For a message that is longer than the provider's longest write. */
static void cut_long_message(struct unacked_send *unacked)
{
	const struct connection *connection = unacked->request->connection;
	uint32_t size = unacked->request->size, piece = connection->params.max_transfer;

	for (uint32_t offset = 0; offset < size; offset += piece)
		add_stripe(unacked, offset,
			   (struct cut){ unacked->count % connection->peer->paths,
					 MIN(piece, size - offset) });
}

/* Cuts the message into stripes. If it cannot go at all, this fails it and returns false. */
static bool cut(struct unacked_send *unacked)
{
	struct request *request = unacked->request;
	const struct lane *lane = request->connection->lane;
	uint32_t max_transfer = request->connection->params.max_transfer;

	unsigned int paths = find_paths(lane, request);

	if (!paths || request->size > (uint64_t)MAX_RAILS * max_transfer) {
		request_fail(request,
			     (struct failure){ .cause = paths ? CAUSE_TOO_LONG : CAUSE_NO_PATH });
		return false;
	}
	if (request->size <= max_transfer)
		cut_by_schedule(lane, unacked, paths);
	else
		cut_long_message(unacked);
	request->immediate |=
		(uint32_t)immediate_pack((struct immediate){ .stripes = unacked->count });
	return true;
}

static struct unacked_send *begin(struct request *request)
{
	struct unacked_send *unacked = unacked_of(request);

	unacked->request = request;
	unacked->count = unacked->sample = 0;
	unacked->is_eager = false;
	unacked->eager_tx = NULL;
	return unacked;
}

static void remember(struct unacked_send *unacked)
{
	struct connection *connection = unacked->request->connection;
	struct failover_sender *sender = failover_sender_of(connection);

	list_append(&sender->unacked_sends, &unacked->link);
	if (!list_is_linked(&sender->in_senders))
		list_append(&connection->lane->failover->senders, &sender->in_senders);
}

static NEVER_INLINE void start_any(struct unacked_send *unacked)
{
	struct request *request = unacked->request;

	if (request->size && !cut(unacked))
		return;
	remember(unacked);
	if (!unacked->has_immediates)
		request->state = REQUEST_WRITING;
	request_start(request, unacked->count ? post_unsent : post_written);
}

/* A message that needs no scheduling goes on the next path in turn, if nothing is in its way. */
void replay_start(struct request *request, const struct wire_buffer *advert, bool with_immediates)
{
	struct connection *connection = request->connection;
	struct lane *lane = connection->lane;
	struct route *route = connection->peer->next_data;
	struct unacked_send *unacked = begin(request);

	unacked->number = advert_rx_number_of(sender_of(connection), advert);
	unacked->has_immediates = with_immediates;
	request->key_slot = advert->key_slot;
	request->remote_address = advert->address;
	request->immediate = wire_cookie(advert);
	if (unlikely(request->size - 1 >= failover_sender_of(connection)->longest_whole ||
		     !with_immediates || !list_is_empty(&connection->requests.stalled) ||
		     !is_usable(lane, request, route) || !has_room(lane, route))) {
		start_any(unacked);
		return;
	}
	connection->peer->next_data = route->next;
	add_stripe(unacked, 0, (struct cut){ route->path, request->size });
	remember(unacked);
	if (unlikely(post_stripe(lane, unacked, 0, route)))
		request_stall(request,
			      post_unsent); /* which meets the same error, and acts on it */
}

/* The long header has the whole sequence number, by which even a very late copy is known. */
void replay_start_eager(struct request *request, struct route *route)
{
	struct unacked_send *unacked = begin(request);

	unacked->is_eager = true;
	unacked->eager_slot = (uint8_t)eager_tx_next_slot(request->connection);
	unacked->eager_tx = eager_tx_prepare(request, route, true);
	request->eager_bit = 0; /* Its slot stays in use until it is confirmed. */
	request->state = REQUEST_WRITING;
	remember(unacked);
	control_tx_send(request->connection->lane, unacked->eager_tx, unacked->eager_tx->length);
}

/*
 * The tx buffer is dropped whenever the provider gives it back, and its payload is not read again.
 */
static void abandon_eager(struct unacked_send *unacked)
{
	struct operation *tx = unacked->eager_tx;

	unacked->eager_tx = NULL;
	if (!tx)
		return;
	unacked->request->operations--;
	tx->request = NULL;
	tx->is_diverted = true;
}

void replay_move_eager(struct operation *tx, struct operation *copy)
{
	struct request *request = tx->request;
	struct unacked_send *unacked = unacked_of(request);

	abandon_eager(unacked);
	eager_tx_attach(copy, request);
	unacked->eager_tx = copy;
}

/*
 * Stops waiting for the stripe's write, which a hung NIC may never end. It has arrived, or its
 * write endpoint is closed, so it can do no harm.
 */
static void abandon_write(struct stripe *stripe)
{
	struct operation *operation = stripe->operation;

	stripe->operation = NULL;
	if (!operation)
		return;
	operation->request->operations--;
	operation->request = NULL;
}

static void forget(struct unacked_send *unacked)
{
	struct failover_sender *sender = failover_sender_of(unacked->request->connection);

	list_remove(&unacked->link);
	if (list_is_empty(&sender->unacked_sends))
		list_remove(&sender->in_senders);
}

/* A send with a stripe still to post has not arrived, whatever the peer says. */
static ALWAYS_INLINE void finish(struct unacked_send *unacked)
{
	struct request *request = unacked->request;

	if (request->post)
		return;
	for (unsigned int i = 0; i < unacked->count; i++)
		abandon_write(&unacked->stripes[i]);
	if (unacked->is_eager) {
		abandon_eager(unacked);
		request->eager_bit = (uint8_t)(1u << unacked->eager_slot);
		eager_tx_note_delivery(request);
	}
	forget(unacked);
	request->moved = request->size;
	request_finish_send(request);
}

static bool has_arrived(const struct unacked_send *unacked, bool trusts_the_nic)
{
	for (const struct stripe *stripe = unacked->stripes;
	     stripe < unacked->stripes + unacked->count; stripe++)
		if (stripe->state != STRIPE_ARRIVED && !(trusts_the_nic && stripe->is_acknowledged))
			return false;
	return !unacked->eager_tx;
}

void replay_note_eager_delivery(struct request *request)
{
	unacked_of(request)->eager_tx = NULL;
	if (request->connection->peer_has_departed)
		finish(unacked_of(request));
}

static void note_arrival(struct unacked_send *unacked, struct stripe *stripe)
{
	stripe->state = STRIPE_ARRIVED;
	if (has_arrived(unacked, false))
		finish(unacked);
}

static void repeat(struct unacked_send *unacked, struct stripe *stripe)
{
	struct request *request = unacked->request;

	request->connection->peer->data[stripe->path].iface->counts.replays++;
	abandon_write(stripe);
	unacked->sample = 0;
	*stripe = (struct stripe){
		.offset = stripe->offset,
		.length = stripe->length,
		.state = STRIPE_UNSENT,
		.path = (uint8_t)request->connection->peer->data[stripe->path].next->path,
	};
	if (!request->post)
		request_stall(request, post_unsent);
}

void replay_act_on_reply(struct connection *connection, const struct wire_stripe *answered)
{
	list_for_each(node, &failover_sender_of(connection)->unacked_sends) {
		struct unacked_send *unacked = owner_of(node, struct unacked_send, link);

		if (unacked->number != answered->number || answered->index >= unacked->count)
			continue;

		struct stripe *stripe = &unacked->stripes[answered->index];
		enum reply reply = query_judge(connection, stripe, answered);

		if (reply == REPLY_ARRIVED)
			note_arrival(unacked, stripe);
		else if (reply == REPLY_LOST)
			repeat(unacked, stripe);
		return;
	}
}

static void ask(struct failover_sender *sender)
{
	struct query query = { &sender->sender.connection, 1, NULL };

	list_for_each(node, &sender->unacked_sends) {
		struct unacked_send *unacked = owner_of(node, struct unacked_send, link);

		for (unsigned int i = 0; i < unacked->count; i++)
			query_add_if_due(&query, &unacked->stripes[i], unacked->number, i);
	}
	query_send(&query);
}

/* With failover no post fails a connection at once, so the lists stay as they are. */
void replay_review(struct lane *lane)
{
	list_for_each(node, &lane->failover->senders) {
		struct failover_sender *sender = owner_of(node, struct failover_sender, in_senders);

		if (!sender->sender.connection.is_ending)
			ask(sender);
	}
}

/* Frees a write that has ended. Returns its stripe, or NULL if that no longer matters. */
static ALWAYS_INLINE struct stripe *end_write(struct lane *lane, struct operation *write,
					      bool has_arrived)
{
	struct request *request = write->request;
	struct stripe *stripe = write->stripe;

	replay_drop_write(lane, write, has_arrived);
	if (unlikely(!request))
		return NULL;
	request->operations--;
	stripe->operation = NULL;
	return stripe->state == STRIPE_ARRIVED ? NULL : stripe;
}

/* The receiver sees nothing of a plain write, so there the NIC's word is all that can be had. */
static NEVER_INLINE void trust_the_nic(struct request *request, struct stripe *stripe)
{
	struct unacked_send *unacked = unacked_of(request);

	if (!unacked->has_immediates)
		stripe->state = STRIPE_ARRIVED;
	if (request->connection->peer_has_departed && has_arrived(unacked, true))
		finish(unacked);
	else if (!unacked->has_immediates && has_arrived(unacked, false))
		request_stall(request, post_written);
}

void replay_complete_write(struct lane *lane, struct operation *write)
{
	struct request *request = write->request;
	struct peer *peer = write->route->peer;
	struct stripe *stripe = end_write(lane, write, true);

	if (!stripe)
		return;
	query_note_delivery(lane, peer, stripe);
	if (unlikely(request->state == REQUEST_WRITING || request->connection->peer_has_departed))
		trust_the_nic(request, stripe);
}

void replay_fail_write(struct lane *lane, struct operation *write, struct fabric_error error)
{
	struct request *request = write->request;
	struct route *route = write->route;
	struct stripe *stripe = end_write(lane, write, false);
	struct failure failure = failure_of_fabric("a write", route->iface->rail, error);

	if (stripe && !query_note_error(lane, route, stripe, failure))
		request_fail(request, failure);
}

static bool is_confirmed(const struct failover_sender *sender, const struct unacked_send *unacked)
{
	const struct eager_window *window = &sender->sender.eager;
	uint64_t number = unacked->number;

	if (unacked->is_eager) {
		if (window->unmatched >> unacked->eager_slot & 1)
			return false;
		number = window->slots[unacked->eager_slot].number;
	}
	return number < sender->done_posted && (sender->done_posted - number > WIRE_RING ||
						!(sender->done_waiting >> number % WIRE_RING & 1));
}

void replay_apply_done(struct connection *connection)
{
	struct failover_sender *sender = failover_sender_of(connection);

	list_for_each_safe(node, &sender->unacked_sends) {
		struct unacked_send *unacked = owner_of(node, struct unacked_send, link);

		if (is_confirmed(sender, unacked))
			finish(unacked);
	}
}

/* Whatever an earlier DONE has confirmed, a later one confirms too. */
void replay_receive_done(struct connection *connection, const void *message, size_t length)
{
	struct failover_sender *sender = failover_sender_of(connection);
	const struct wire_done *done = message;

	if (!connection->is_sender || length != sizeof(*done)) {
		connection_fail_violation(connection, "a malformed confirmation");
		return;
	}
	if (done->posted < sender->done_posted)
		return;
	sender->done_waiting =
		done->waiting &
		(done->posted == sender->done_posted ? sender->done_waiting : UINT64_MAX);
	sender->done_posted = done->posted;
	replay_apply_done(connection);
}

void replay_settle(struct connection *connection)
{
	bool all_have_arrived =
		connection->handshake.peer_next_number >= sender_of(connection)->started;

	list_for_each_safe(node, &failover_sender_of(connection)->unacked_sends) {
		struct unacked_send *unacked = owner_of(node, struct unacked_send, link);

		if (all_have_arrived || has_arrived(unacked, true))
			finish(unacked);
	}
}

void replay_cancel(struct connection *connection)
{
	while (!list_is_empty(&failover_sender_of(connection)->unacked_sends)) {
		struct unacked_send *unacked =
			owner_of(failover_sender_of(connection)->unacked_sends.next,
				 struct unacked_send, link);

		for (unsigned int i = 0; i < unacked->count; i++)
			if (unacked->stripes[i].operation)
				unacked->stripes[i].operation->kind = OPERATION_WRITE;
		forget(unacked);
		request_fail(unacked->request, connection->errors.failure);
	}
}
