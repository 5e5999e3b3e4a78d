/* Control messages on their way out. Once sent, a packet is retried until it has a result. */
#ifndef WEFT_TRANSPORT_PACKET_H
#define WEFT_TRANSPORT_PACKET_H

#include "transport/request.h"

/* The last quarter is for peers that have none, so that paused ones cannot take all. */
static inline uint32_t packet_reserve(const struct route *route)
{
	return route->port->packets.capacity / 4;
}

static inline bool packet_has_room(const struct route *route)
{
	const struct pool *pool = &route->port->packets;
	uint32_t reserved = route->operations ? packet_reserve(route) : 0;

	return likely(route->operations < route->max_operations && pool_available(pool) > reserved);
}

/* The caller has seen that the route's port has one. */
static inline struct operation *packet_begin(struct route *route, uint64_t token,
					     struct wire_header header)
{
	struct operation *packet = pool_take(&route->port->packets);

	route->operations++;
	packet->route = route;
	packet->request = NULL;
	packet->token = token;
	packet->kind = OPERATION_PACKET;
	packet->is_diverted = false;
	packet->age = 0;
	*(struct wire_header *)packet->body = header;
	return packet;
}

/* With its header filled in. NULL if there is no room now. */
static inline struct operation *packet_take(struct connection *connection, enum wire_type type)
{
	struct route *route = connection->control;

	if (unlikely(!packet_has_room(route) || connection->lane->closed))
		return NULL;
	return packet_begin(route, connection->token,
			    (struct wire_header){ .token = connection->peer_token, .type = type });
}

/* Only a probe belongs to no connection. */
static inline bool packet_is_probe(const struct operation *packet)
{
	return !packet->token;
}

static inline bool packet_is_write(const struct operation *packet)
{
	return packet_is_probe(packet) && path_of(packet->route)->probe.is_write;
}

/* For any entry of a pool of packets: whether it is a message that has yet to get through. */
static inline bool packet_is_owed(const struct operation *packet)
{
	return packet->kind == OPERATION_PACKET && !packet_is_probe(packet) && !packet->is_diverted;
}

/* The packet is that send's last operation. An EAGER one has the send's bytes after its body. */
static inline void packet_attach(struct operation *packet, struct request *request)
{
	packet->request = request;
	request->operations++;
}

/* Returns false if it has gone on the retry list. */
bool packet_send(struct lane *lane, struct operation *packet, size_t length);

/* For one that was taken off the retry list. Returns false if it is back on it. */
bool packet_retry(struct lane *lane, struct operation *packet);

/* With failover, for one whose path is down: sends a copy over another, if one has room. */
void packet_divert(struct lane *lane, struct operation *packet);

void packet_complete(struct lane *lane, struct operation *packet);
void packet_fail(struct lane *lane, struct operation *packet, struct fabric_error error);

/* For one that no completion will come for. */
void packet_drop(struct lane *lane, struct operation *packet);

#endif
