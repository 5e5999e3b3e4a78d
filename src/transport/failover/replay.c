#include "transport/failover/replay.h"

#include "transport/conn/handshake_tx.h"
#include "transport/failover/paths.h"
#include "transport/p2p/advert_rx.h"
#include "transport/p2p/write.h"

/* An immediate that is not confirmed by then is lost, or its receiver is paused. */
#define CONFIRMATION_TIMEOUT (500 * MILLISECOND)

static struct unacked_send *unacked_of(const struct request *request)
{
	const struct lane *lane = request->connection->lane;

	return &lane->failover->unacked_sends[request -
					      (const struct request *)lane->conn.requests.memory];
}

static bool has_keys_for(const struct request *request, const struct route *route)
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

/* NULL if no path will do now. */
static struct route *next_route(struct lane *lane, const struct request *request)
{
	struct peer *peer = request->connection->peer;

	for (unsigned int tries = peer->paths; tries; tries--) {
		struct route *route = peer->next_data;
		const struct path *path = path_of(route);

		peer->next_data = route->next;
		if (path->is_down || lane->now < path->reopen_at || !has_keys_for(request, route))
			continue;
		if (has_room(lane, route))
			return route;
		paths_suspect(lane, peer); /* It may be full of writes that will never end. */
	}
	return NULL;
}

static int post_stripe(struct lane *lane, struct request *request, unsigned int index,
		       struct route *route)
{
	struct operation *operation = transfer_begin(lane, request, route, OPERATION_TRANSFER);
	uint32_t offset = index * request->stripe_length;
	uint32_t length = MIN(request->stripe_length, request->size - offset);
	uint64_t immediate =
		immediate_with_length(request->immediate + index * IMMEDIATE_NEXT_STRIPE, length);
	int error = post_write(
		route->endpoint, request_buffer(request, route->rail, offset, length),
		write_target(request->connection, route, request->key_slot,
			     request->remote_address + offset),
		unacked_of(request)->has_immediates ? &immediate : NULL, &operation->context);

	if (error) {
		transfer_return(lane, operation);
		return error;
	}
	tally_add(&route->endpoint->sent, length);
	operation->kind = OPERATION_STRIPE;
	operation->token = index;
	unacked_of(request)->stripes[index] = (struct stripe){
		.operation = operation,
		.posted = lane->now,
		.endpoint_name = path_of(route)->endpoint_name,
		.state = STRIPE_OUT,
		.path = route->path,
	};
	return 0;
}

static int post_unsent(struct request *request)
{
	struct lane *lane = request->connection->lane;
	struct unacked_send *unacked = unacked_of(request);

	for (unsigned int index = 0; index < unacked->count; index++) {
		if (unacked->stripes[index].state != STRIPE_UNSENT)
			continue;

		struct route *route = next_route(lane, request);
		int error = route ? post_stripe(lane, request, index, route) : POST_REFUSED;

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

/* The paths that could take a stripe of it now; at least 1, since it would wait for one. */
static unsigned int count_usable_paths(const struct request *request, bool *has_any_keys)
{
	const struct peer *peer = request->connection->peer;
	unsigned int count = 0;

	for (const struct route *route = peer->data; route < peer->data + peer->paths; route++) {
		bool has_keys = !path_of(route)->is_unusable && has_keys_for(request, route);

		*has_any_keys |= has_keys;
		count += has_keys && !path_of(route)->is_down;
	}
	return MAX(count, 1);
}

/* Cuts the message into stripes. If it cannot go at all, this fails it and returns false. */
static bool cut(struct unacked_send *unacked, const struct wire_buffer *advert)
{
	struct request *request = unacked->request;
	uint32_t size = request->size, max_transfer = request->connection->params.max_transfer;
	uint32_t stripe_min = (uint32_t)request->connection->lane->device->settings->stripe_min;
	bool has_any_keys = false;

	request->key_slot = advert->key_slot;

	uint32_t wanted =
		MIN(MAX(size / stripe_min, 1), count_usable_paths(request, &has_any_keys));

	request->stripe_length = MIN(write_stripe_length(size, wanted), max_transfer);
	unacked->count = DIV_ROUND_UP(size, request->stripe_length);
	if (unacked->count > MAX_RAILS || !has_any_keys) {
		request_fail(request, (struct failure){ .cause = has_any_keys ? CAUSE_TOO_LONG
									      : CAUSE_NO_PATH });
		return false;
	}
	request->remote_address = advert->address;
	request->immediate = (uint32_t)immediate_pack(
		(struct immediate){ .cookie = wire_cookie(advert), .stripes = unacked->count });
	for (unsigned int i = 0; i < unacked->count; i++)
		unacked->stripes[i] = (struct stripe){ .state = STRIPE_UNSENT };
	return true;
}

void replay_start(struct request *request, const struct wire_buffer *advert, bool with_immediates)
{
	struct connection *connection = request->connection;
	struct failover_sender *sender = failover_sender_of(connection);
	struct unacked_send *unacked = unacked_of(request);

	unacked->request = request;
	unacked->number = advert_rx_number_of(&sender->sender, advert);
	unacked->count = 0;
	unacked->has_immediates = with_immediates;
	if (request->size && !cut(unacked, advert))
		return;
	list_append(&sender->unacked_sends, &unacked->link);
	if (!list_is_linked(&sender->in_senders))
		list_append(&connection->lane->failover->senders, &sender->in_senders);
	request_start(request, unacked->count ? post_unsent : post_written);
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
static void finish(struct unacked_send *unacked)
{
	struct request *request = unacked->request;

	if (request->post)
		return;
	for (unsigned int i = 0; i < unacked->count; i++)
		abandon_write(&unacked->stripes[i]);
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
	return true;
}

void replay_note_arrival(struct unacked_send *unacked, struct stripe *stripe)
{
	stripe->state = STRIPE_ARRIVED;
	if (has_arrived(unacked, false))
		finish(unacked);
}

void replay_repeat(struct unacked_send *unacked, struct stripe *stripe)
{
	struct request *request = unacked->request;

	request->connection->peer->data[stripe->path].iface->counts.replays++;
	abandon_write(stripe);
	*stripe = (struct stripe){ .state = STRIPE_UNSENT };
	if (!request->post)
		request_stall(request, post_unsent);
}

/* The receiver sees nothing of a plain write, so there the NIC's word is all that can be had. */
static void take_acknowledgement(struct lane *lane, struct unacked_send *unacked,
				 struct stripe *stripe)
{
	struct request *request = unacked->request;

	stripe->is_acknowledged = true;
	stripe->next_query = lane->now + CONFIRMATION_TIMEOUT;
	if (!unacked->has_immediates)
		stripe->state = STRIPE_ARRIVED;
	if (request->connection->peer_has_departed && has_arrived(unacked, true))
		finish(unacked);
	else if (!unacked->has_immediates && has_arrived(unacked, false))
		request_stall(request, post_written);
}

void replay_end_write(struct lane *lane, struct operation *operation,
		      const struct fabric_error *error)
{
	struct request *request = operation->request;
	struct route *route = operation->route;
	struct stripe *stripe = request ? &unacked_of(request)->stripes[operation->token] : NULL;

	if (stripe)
		abandon_write(stripe);
	transfer_release(lane, operation, true);
	if (!stripe || stripe->state == STRIPE_ARRIVED)
		return;
	if (!error) {
		route->peer->latest_written = MAX(route->peer->latest_written, stripe->posted);
		take_acknowledgement(lane, unacked_of(request), stripe);
		return;
	}

	struct failure failure = failure_of_fabric("a write", route->iface->rail, *error);
	enum error_scope scope = fabric_error_scope(lane->provider, *error);

	stripe->next_query = lane->now;
	/*
	 * If only the endpoint is missing, it was fenced for another sender, and the path is sound.
	 */
	if (scope == SCOPE_REQUEST)
		request_fail(request, failure);
	else if (scope == SCOPE_PATH)
		path_fail(lane, route, failure);
}

void replay_receive_done(struct connection *connection, const void *message, size_t length)
{
	const struct wire_done *done = message;

	if (!connection->is_sender || length != sizeof(*done)) {
		connection_fail_violation(connection, "a malformed confirmation");
		return;
	}
	list_for_each_safe(node, &failover_sender_of(connection)->unacked_sends) {
		struct unacked_send *unacked = owner_of(node, struct unacked_send, link);

		if (unacked->number < done->posted &&
		    (done->posted - unacked->number > WIRE_RING ||
		     !(done->waiting >> unacked->number % WIRE_RING & 1)))
			finish(unacked);
	}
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
				unacked->stripes[i].operation->kind = OPERATION_TRANSFER;
		forget(unacked);
		request_fail(unacked->request, connection->errors.failure);
	}
}
