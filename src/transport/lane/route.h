/* The way from one local endpoint to one remote endpoint. */
#ifndef WEFT_TRANSPORT_LANE_ROUTE_H
#define WEFT_TRANSPORT_LANE_ROUTE_H

#include "base/clock.h"
#include "fabric/endpoint.h"

struct peer;
struct iface;

enum { ROUTE_IS_IDLE, ROUTE_IS_CARRYING };

struct route {
	struct iface *iface;
	struct endpoint *endpoint;
	fi_addr_t address;
	uint32_t operations, max_operations; /* so that one peer cannot take all */
	uint8_t rail, remote_rail, path;
	bool has_carried;       /* it had carried something by the time of the latest refusal */
	uint64_t refused_since; /* a time, or ROUTE_IS_IDLE or ROUTE_IS_CARRYING */
	struct route *next;     /* of a peer's data routes, which form a ring */
	struct peer *peer;      /* NULL if it leads to none */
};

static inline void route_note_post(struct route *route)
{
	route->refused_since = ROUTE_IS_CARRYING;
}

#endif
