#include "transport/route.h"

#include "fabric/post.h"
#include "transport/port.h"

/* Making the first connection needs the peer to run, and it may be busy starting up. */
#define FIRST_CONTACT_PATIENCE (20 * SECOND)

/* No provider's queue is full with fewer sends than this. */
enum { SHORT_QUEUE = 128 };

int route_note_refusal(struct route *route, uint64_t patience)
{
	if (!route->port->rail->provider->makes_connections)
		return POST_REFUSED;

	uint64_t now = clock_ns();

	route->has_carried |= route->refused_since == ROUTE_IS_CARRYING;
	if (route->refused_since <= ROUTE_IS_CARRYING || route->endpoint->sends >= SHORT_QUEUE)
		route->refused_since = now;
	if (now - route->refused_since <= (route->has_carried ? patience : FIRST_CONTACT_PATIENCE))
		return POST_REFUSED;
	route->refused_since = ROUTE_IS_IDLE;
	return -FI_ETIMEDOUT;
}
