#include "transport/flight.h"

#include "transport/offers.h"
#include "transport/packet.h"
#include "transport/paths.h"
#include "transport/write.h"

/* An immediate that has not surfaced by then is lost, or its receiver is paused. */
#define CONFIRMATION_PATIENCE (500 * MILLISECOND)

static struct flight *flight_of(const struct request *request)
{
	const struct lane *lane = request->connection->lane;

	return &lane->flights[request - (const struct request *)lane->requests.memory];
}

static bool has_keys_for(const struct request *request, const struct route *route)
{
	return region_is_on_rail(request->handle->region, route->rail) &&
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
		if (path->is_down || lane->now < path->no_target_until ||
		    !has_keys_for(request, route))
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
		flight_of(request)->has_immediates ? &immediate : NULL, &operation->context);

	if (error) {
		transfer_return(lane, operation);
		return error;
	}
	tally_add(&route->endpoint->sent, length);
	operation->kind = OPERATION_STRIPE;
	operation->token = index;
	flight_of(request)->stripes[index] = (struct stripe){
		.operation = operation,
		.posted = lane->now,
		.target = path_of(route)->target,
		.state = STRIPE_OUT,
		.path = route->path,
	};
	return 0;
}

static int post_unsent(struct request *request)
{
	struct lane *lane = request->connection->lane;
	struct flight *flight = flight_of(request);

	for (unsigned int index = 0; index < flight->count; index++) {
		if (flight->stripes[index].state != STRIPE_UNSENT)
			continue;

		struct route *route = next_route(lane, request);
		int error = route ? post_stripe(lane, request, index, route) : POST_REFUSED;

		if (error && error != POST_REFUSED) {
			route->port->counts.errors++;
			path_fail(lane, route,
				  failure_of_fabric("a write", route->port->rail,
						    (struct fabric_error){ .code = error }));
		}
		if (error)
			return POST_REFUSED;
	}
	return 0;
}

static int post_notice(struct request *request)
{
	struct connection *connection = request->connection;
	struct operation *packet = packet_take(connection, WIRE_WRITTEN);
	const struct flight *flight = flight_of(request);

	if (!packet)
		return POST_REFUSED;

	struct wire_written *written = (struct wire_written *)packet->body;

	written->number = flight->number;
	written->size = request->size;
	for (unsigned int i = 0; i < flight->count; i++)
		written->header.count |=
			1u << connection->peer->data[flight->stripes[i].path].remote_rail;
	packet_send(connection->lane, packet, sizeof(*written));
	return 0;
}

/* One for each path that could take it now, or for the one that it will wait for. */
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

/* Returns false if it cannot go at all, and then has failed the request. */
static bool cut(struct flight *flight, const struct wire_buffer *offer)
{
	struct request *request = flight->request;
	uint32_t size = request->size, max_transfer = request->connection->max_transfer;
	uint32_t stripe_min = (uint32_t)request->connection->lane->device->settings->stripe_min;
	bool has_any_keys = false;

	request->key_slot = offer->key_slot;

	uint32_t wanted =
		MIN(MAX(size / stripe_min, 1), count_usable_paths(request, &has_any_keys));

	request->stripe_length = MIN(write_stripe_length(size, wanted), max_transfer);
	flight->count = DIV_ROUND_UP(size, request->stripe_length);
	if (flight->count > MAX_RAILS || !has_any_keys) {
		request_fail(request, (struct failure){ .cause = has_any_keys ? CAUSE_TOO_LONG
									      : CAUSE_NO_PATH });
		return false;
	}
	request->remote_address = offer->address;
	request->immediate = (uint32_t)immediate_pack(
		(struct immediate){ .cookie = wire_cookie(offer), .stripes = flight->count });
	for (unsigned int i = 0; i < flight->count; i++)
		flight->stripes[i] = (struct stripe){ .state = STRIPE_UNSENT };
	return true;
}

void flight_start(struct request *request, const struct wire_buffer *offer, bool with_immediates)
{
	struct connection *connection = request->connection;
	struct sender *sender = &connection->sender;
	struct flight *flight = flight_of(request);

	flight->request = request;
	flight->number = offers_number_of(sender, offer);
	flight->count = 0;
	flight->has_immediates = with_immediates;
	if (request->size && !cut(flight, offer))
		return;
	list_append(&sender->flights, &flight->link);
	if (!list_is_linked(&sender->in_flying))
		list_append(&connection->lane->flying, &sender->in_flying);
	request_start(request, flight->count ? post_unsent : post_notice);
}

/* A hung NIC may never end it. It has arrived, or its target is closed, so it can do no harm. */
static void abandon_write(struct stripe *stripe)
{
	struct operation *operation = stripe->operation;

	stripe->operation = NULL;
	if (!operation)
		return;
	operation->request->operations--;
	operation->request = NULL;
}

static void forget(struct flight *flight)
{
	struct sender *sender = &flight->request->connection->sender;

	list_remove(&flight->link);
	if (list_is_empty(&sender->flights))
		list_remove(&sender->in_flying);
}

/* One with a stripe still to post has not arrived, whatever a peer may say. */
static void finish(struct flight *flight)
{
	struct request *request = flight->request;

	if (request->post)
		return;
	for (unsigned int i = 0; i < flight->count; i++)
		abandon_write(&flight->stripes[i]);
	forget(flight);
	request->moved = request->size;
	request_finish_send(request);
}

static bool has_arrived(const struct flight *flight, bool trusts_the_nic)
{
	for (const struct stripe *stripe = flight->stripes;
	     stripe < flight->stripes + flight->count; stripe++)
		if (stripe->state != STRIPE_ARRIVED && !(trusts_the_nic && stripe->is_acknowledged))
			return false;
	return true;
}

void flight_note_arrival(struct flight *flight, struct stripe *stripe)
{
	stripe->state = STRIPE_ARRIVED;
	if (has_arrived(flight, false))
		finish(flight);
}

void flight_repeat(struct flight *flight, struct stripe *stripe)
{
	struct request *request = flight->request;

	request->connection->peer->data[stripe->path].port->counts.replays++;
	abandon_write(stripe);
	*stripe = (struct stripe){ .state = STRIPE_UNSENT };
	if (!request->post)
		request_stall(request, post_unsent);
}

/* The receiver sees nothing of a plain write, so there the NIC's word is all that can be had. */
static void take_acknowledgement(struct lane *lane, struct flight *flight, struct stripe *stripe)
{
	struct request *request = flight->request;

	stripe->is_acknowledged = true;
	stripe->next_query = lane->now + CONFIRMATION_PATIENCE;
	if (!flight->has_immediates)
		stripe->state = STRIPE_ARRIVED;
	if (request->connection->peer_has_departed && has_arrived(flight, true))
		finish(flight);
	else if (!flight->has_immediates && has_arrived(flight, false))
		request_stall(request, post_notice);
}

void flight_end_write(struct lane *lane, struct operation *operation,
		      const struct fabric_error *error)
{
	struct request *request = operation->request;
	struct route *route = operation->route;
	struct stripe *stripe = request ? &flight_of(request)->stripes[operation->token] : NULL;

	if (stripe)
		abandon_write(stripe);
	transfer_release(lane, operation, true);
	if (!stripe || stripe->state == STRIPE_ARRIVED)
		return;
	if (!error) {
		route->peer->latest_written = MAX(route->peer->latest_written, stripe->posted);
		take_acknowledgement(lane, flight_of(request), stripe);
		return;
	}

	struct failure failure = failure_of_fabric("a write", route->port->rail, *error);
	enum blame blame = fabric_error_blame(lane->provider, *error);

	stripe->next_query = lane->now;
	/* A missing endpoint is a target that was fenced for another sender's sake. */
	if (blame == BLAME_REQUEST)
		request_fail(request, failure);
	else if (blame == BLAME_PATH)
		path_fail(lane, route, failure);
}

void flights_receive_done(struct connection *connection, const void *message, size_t length)
{
	const struct wire_done *done = message;

	if (!connection->is_sender || length != sizeof(*done)) {
		connection_fail_violation(connection, "a malformed confirmation");
		return;
	}
	list_for_each_safe(node, &connection->sender.flights) {
		struct flight *flight = owner_of(node, struct flight, link);

		if (flight->number < done->posted &&
		    (done->posted - flight->number > WIRE_WINDOW ||
		     !(done->waiting >> flight->number % WIRE_WINDOW & 1)))
			finish(flight);
	}
}

void flights_settle(struct connection *connection)
{
	bool all_have_arrived = connection->peer_next_number >= connection->sender.started;

	list_for_each_safe(node, &connection->sender.flights) {
		struct flight *flight = owner_of(node, struct flight, link);

		if (all_have_arrived || has_arrived(flight, true))
			finish(flight);
	}
}

void flights_cancel(struct connection *connection)
{
	while (!list_is_empty(&connection->sender.flights)) {
		struct flight *flight =
			owner_of(connection->sender.flights.next, struct flight, link);

		for (unsigned int i = 0; i < flight->count; i++)
			if (flight->stripes[i].operation)
				flight->stripes[i].operation->kind = OPERATION_TRANSFER;
		forget(flight);
		request_fail(flight->request, connection->failure);
	}
}
