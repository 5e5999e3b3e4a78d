/* The way from one local endpoint to one remote endpoint. */
#ifndef WEFT_TRANSPORT_ROUTE_H
#define WEFT_TRANSPORT_ROUTE_H

#include "base/clock.h"
#include "fabric/endpoint.h"

struct peer;
struct port;

enum { ROUTE_IS_IDLE, ROUTE_IS_CARRYING };

struct route {
	struct port *port;
	struct endpoint *endpoint;
	fi_addr_t address;
	uint32_t operations, max_operations; /* so that one peer cannot take all */
	uint8_t rail, remote_rail, path;
	bool has_carried;       /* as of the latest refusal */
	uint64_t refused_since; /* or one of the values above */
	struct route *next;     /* of a peer's data routes, which form a ring */
	struct peer *peer;      /* NULL if it leads to none */
};

static inline void route_note_post(struct route *route)
{
	route->refused_since = ROUTE_IS_CARRYING;
}

/*
 * tcp and verbs refuse every post to a dead peer, for ever. Returns POST_REFUSED, or an error once
 * a route has been refused for `patience` with no full queue or stopped peer to explain it. A
 * patience of 0 has no end, and then only a refused connection is an error.
 */
int route_note_refusal(struct route *route, uint64_t patience);

#endif
