#include "transport/packet.h"

#include <string.h>

#include "transport/paths.h"
#include "transport/silence.h"

/* A peer that closed first is the usual reason for a refused CLOSE. */
#define CLOSE_PATIENCE (50 * MILLISECOND)
#define PROBE_PATIENCE (5 * SECOND) /* after which its refusal counts as silence */

enum { QUIET_PATH = 4 }; /* it has fewer packets out than this */

static struct wire_header *header_of(struct operation *packet)
{
	return (struct wire_header *)packet->body;
}

static void packet_return(struct lane *lane, struct operation *packet)
{
	struct request *request = packet->request;
	struct route *route = packet->route;

	route->operations--;
	packet->kind = OPERATION_FREE;
	pool_return(&route->port->packets, packet);
	if (request) {
		request->operations--;
		request_settle(lane, request);
	}
}

void packet_drop(struct lane *lane, struct operation *packet)
{
	if (packet->request)
		request_fail(packet->request, (struct failure){ .cause = CAUSE_FENCED });
	packet_return(lane, packet);
}

static const char *name_of(struct operation *packet)
{
	uint8_t type = header_of(packet)->type;

	return packet->request       ? "a send"
	       : type == WIRE_ADVERT ? "an advertisement"
	       : type == WIRE_CLOSE  ? "a CLOSE"
	       : type > WIRE_CLOSE   ? "a control message"
				     : "the handshake";
}

static NEVER_INLINE void end_probe(struct lane *lane, struct operation *packet,
				   const struct fabric_error *error)
{
	struct route *route = packet->route;

	packet_return(lane, packet);
	probe_end(lane, route, error);
}

/* Returns false if it has gone on the retry list, to be diverted. */
static bool take_error(struct lane *lane, struct operation *packet, struct fabric_error error)
{
	struct connection *connection = slots_find(&lane->connections, packet->token);
	struct failure failure =
		failure_of_fabric(name_of(packet), packet->route->port->rail, error);

	if (packet_is_probe(packet)) {
		end_probe(lane, packet, &error);
		return true;
	}
	if (lane->fails_over && !packet->is_diverted) {
		path_fail(lane, packet->route, failure);
		lane_defer(lane, &lane->retries, &packet->link);
		return false;
	}
	/* After a failed advertisement, the sender may yet have finished eagerly, and left. */
	if (packet->request)
		request_fail(packet->request, failure);
	else if (connection && !lane->fails_over && header_of(packet)->type == WIRE_ADVERT)
		connection_note_departure(connection, failure);
	else if (connection && !lane->fails_over)
		connection_fail(connection, failure);
	packet_return(lane, packet);
	return true;
}

/* After these the process may exit, which can discard what is still in a socket. */
static NEVER_INLINE int post_weighty(struct operation *packet, struct local_buffer body)
{
	struct route *route = packet->route;
	const struct request *request = packet->request;
	struct iovec parts[2] = { body.bytes };
	void *descriptors[2] = { body.descriptor };
	size_t count = 1;

	if (header_of(packet)->type == WIRE_EAGER && request->size) {
		struct local_buffer payload =
			request_buffer(request, route->rail, 0, request->size);

		parts[1] = payload.bytes;
		descriptors[count++] = payload.descriptor;
	}
	return post_send(route->endpoint, parts, descriptors, count, route->address,
			 route->endpoint->arrival_flags, &packet->context);
}

static NEVER_INLINE int post_written_probe(struct operation *packet, struct local_buffer body)
{
	struct route *route = packet->route;
	struct remote_buffer target = { route->address, route->peer->probe_address,
					route->peer->probe_key };

	return post_write(route->endpoint, body, target, NULL, &packet->context);
}

static inline int post(struct operation *packet)
{
	struct route *route = packet->route;
	struct local_buffer body = port_buffer(route->port, packet->body, packet->length);

	if (unlikely(route->endpoint->sends == route->endpoint->max_sends))
		return POST_REFUSED;
	if (unlikely(header_of(packet)->type != WIRE_ADVERT)) {
		if (packet->request || header_of(packet)->type == WIRE_CLOSE)
			return post_weighty(packet, body);
		if (packet_is_write(packet))
			return post_written_probe(packet, body);
	}
	return post_send(route->endpoint, &body.bytes, &body.descriptor, 1, route->address, 0,
			 &packet->context);
}

static uint64_t patience_with(const struct lane *lane, struct operation *packet)
{
	if (packet_is_probe(packet))
		return PROBE_PATIENCE;
	return header_of(packet)->type == WIRE_CLOSE
		       ? CLOSE_PATIENCE
		       : lane->device->settings->peer_timeout * SECOND;
}

static NEVER_INLINE bool recover(struct lane *lane, struct operation *packet, int error)
{
	if (error == POST_REFUSED)
		error = route_note_refusal(packet->route, patience_with(lane, packet));
	if (error == POST_REFUSED) {
		packet->route->port->counts.retries++;
		lane_defer(lane, &lane->retries, &packet->link);
		return false;
	}
	packet->route->port->counts.errors++;
	return take_error(lane, packet, (struct fabric_error){ .code = error });
}

bool packet_send(struct lane *lane, struct operation *packet, size_t length)
{
	packet->length = (uint32_t)length;

	int error = post(packet);

	if (unlikely(error))
		return recover(lane, packet, error);
	packet->route->endpoint->sends++;
	route_note_post(packet->route);
	return true;
}

/* The memory that it names may be gone along with its connection. */
static bool is_pointless(const struct lane *lane, struct operation *packet)
{
	const struct connection *connection = slots_find(&lane->connections, packet->token);

	return header_of(packet)->type != WIRE_CLOSE && (!connection || connection->has_failed);
}

static void send_copy(struct lane *lane, struct operation *packet, struct route *route)
{
	struct operation *copy = packet_begin(route, packet->token, *header_of(packet));

	memcpy(copy->body, packet->body, packet->length);
	packet->is_diverted = true;
	packet_send(lane, copy, packet->length);
}

/* A CLOSE outlives its connection, and a peer whose probes are answered would wait without it. */
static bool is_worth_a_wait(const struct lane *lane, struct operation *packet)
{
	const struct connection *connection = slots_find(&lane->connections, packet->token);
	const struct peer *peer = packet->route->peer;

	if (header_of(packet)->type == WIRE_CLOSE)
		return peer->given_up <= peer->alarm &&
		       !silence_is_too_long(lane, peer->silence.duration);
	return connection && !connection->is_troubled;
}

static void give_up(const struct lane *lane, struct operation *packet)
{
	struct peer *peer = packet->route->peer;

	packet->is_diverted = true;
	if (header_of(packet)->type == WIRE_CLOSE &&
	    silence_is_too_long(lane, peer->silence.duration))
		silence_note_lost_close(lane, peer);
}

void packet_divert(struct lane *lane, struct operation *packet)
{
	struct peer *peer = packet->route->peer;
	struct route *route = paths_next_control(peer);

	if (is_pointless(lane, packet) || (!route && !is_worth_a_wait(lane, packet)))
		give_up(lane, packet);
	else if (!route)
		paths_suspect(lane, peer);
	else if (packet_has_room(route))
		send_copy(lane, packet, route);
}

bool packet_retry(struct lane *lane, struct operation *packet)
{
	if (packet_is_probe(packet))
		return probe_post(lane, packet);

	const struct path *path = path_of(packet->route);
	bool must_move = packet_is_owed(packet) && path->is_down;
	/* A path that fails messages at once gets one try in each round of the watch. */
	bool must_wait = must_move || path->unanswered_at == lane->now;

	if (must_move)
		packet_divert(lane, packet);
	if (packet->is_diverted || is_pointless(lane, packet)) {
		packet_drop(lane, packet);
		return true;
	}
	if (!must_wait)
		return packet_send(lane, packet, packet->length);
	lane_defer(lane, &lane->retries, &packet->link);
	return false;
}

void packet_complete(struct lane *lane, struct operation *packet)
{
	packet->route->endpoint->sends--;
	if (unlikely(packet_is_probe(packet)))
		end_probe(lane, packet, NULL);
	else
		packet_return(lane, packet);
}

/* A paused peer has no receive on any path, and must not come to hold every port's packets. */
static struct route *find_quiet_path(const struct route *own)
{
	for (unsigned int i = 0; i < own->peer->known_paths; i++) {
		struct route *route = paths_next_control(own->peer);

		if (route && route != own && route->operations < QUIET_PATH &&
		    pool_available(&route->port->packets) > packet_reserve(route))
			return route;
	}
	return NULL;
}

/* With failover, the peer may be going on without the NIC that has no receive for it. */
static void try_again(struct lane *lane, struct operation *packet)
{
	bool may_move = lane->fails_over && packet_is_owed(packet) && !is_pointless(lane, packet);
	struct route *other = may_move ? find_quiet_path(packet->route) : NULL;

	if (other)
		send_copy(lane, packet, other);
	lane_defer(lane, &lane->retries, &packet->link);
}

/*
 * Without failover, for a message that has timed out. It may have arrived, so only one that is safe
 * to repeat goes again. A HELLO to a stranger does not: the likely cause is one that will not pass.
 */
static void outlast_silence(struct lane *lane, struct operation *packet, struct fabric_error error)
{
	struct route *route = packet->route;
	uint8_t type = header_of(packet)->type;

	if (lane->provider->orders_sends || type == WIRE_FILLED || !route->peer->paths ||
	    !is_worth_a_wait(lane, packet)) {
		if (type == WIRE_CLOSE && route->peer->paths)
			silence_note_lost_close(lane, route->peer);
		take_error(lane, packet, error);
		return;
	}
	if (type == WIRE_ADVERT)
		packet->length = wire_add_whole_number(header_of(packet), packet->length);
	/* No eager message follows this one, so a late copy cannot pass for a later message. */
	if (type == WIRE_EAGER)
		packet->request->connection->eager_limit = 0;
	silence_note(lane, route, failure_of_fabric(name_of(packet), route->port->rail, error));
	lane_defer(lane, &lane->retries, &packet->link);
}

void packet_fail(struct lane *lane, struct operation *packet, struct fabric_error error)
{
	bool is_probe = packet_is_probe(packet);

	packet->route->endpoint->sends--;
	if (fabric_error_is_not_ready(lane->provider, error)) {
		if (is_probe) /* The endpoint is there, and its owner is paused. */
			end_probe(lane, packet, NULL);
		else
			try_again(lane, packet);
	} else if (!is_probe && !lane->fails_over &&
		   fabric_error_is_timeout(lane->provider, error)) {
		outlast_silence(lane, packet, error);
	} else {
		take_error(lane, packet, error);
	}
}
