/* Control messages on their way out. Once sent, a packet is retried until it has a result. */
#ifndef WEFT_TRANSPORT_PACKET_H
#define WEFT_TRANSPORT_PACKET_H

#include "transport/request.h"

/* With its header filled in. NULL if there is no room now. */
static inline struct operation *packet_take(struct connection *connection, enum wire_type type)
{
	struct route *route = connection->control;
	struct pool *pool = &route->port->packets;
	/* The last quarter is for peers that have none, so that paused ones cannot take all. */
	uint32_t reserved = route->operations ? pool->capacity / 4 : 0;

	if (unlikely(route->operations == route->max_operations ||
		     pool_available(pool) <= reserved || connection->lane->closed))
		return NULL;

	struct operation *packet = pool_take(pool);

	packet->kind = OPERATION_PACKET;
	packet->route = route;
	packet->request = NULL;
	packet->token = connection->token;
	*(struct wire_header *)packet->body =
		(struct wire_header){ .token = connection->peer_token, .type = type };
	route->operations++;
	return packet;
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

void packet_complete(struct lane *lane, struct operation *packet);
void packet_fail(struct lane *lane, struct operation *packet, struct fabric_error error);

/* For one that no completion will come for. */
void packet_drop(struct lane *lane, struct operation *packet);

#endif
