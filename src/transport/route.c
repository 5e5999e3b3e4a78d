#include "transport/route.h"

#include "fabric/knock.h"
#include "fabric/post.h"
#include "transport/peer.h"

/* Making the first connection needs the peer to run, and it may be busy starting up. */
#define FIRST_CONTACT_PATIENCE (20 * SECOND)
#define KNOCK_INTERVAL (2 * SECOND)

/* No provider's queue is full with fewer sends than this. */
enum { SHORT_QUEUE = 128 };

/* The answer holds for all routes to the peer. */
static int knock_if_due(const struct route *route, uint64_t now)
{
	struct peer *peer = route->peer;

	if (!peer || !route->port->rail->provider->is_software)
		return KNOCK_UNANSWERED;
	if (now - peer->knocked > KNOCK_INTERVAL) {
		peer->knocked = now;
		peer->knock_answer = knock(peer->address, route->endpoint->address_size);
	}
	return peer->knock_answer;
}

int route_note_refusal(struct route *route, uint64_t patience)
{
	if (!route->port->rail->provider->makes_connections)
		return POST_REFUSED;

	uint64_t now = clock_ns();

	route->has_carried |= route->refused_since == ROUTE_IS_CARRYING;
	if (route->refused_since <= ROUTE_IS_CARRYING || route->endpoint->sends >= SHORT_QUEUE)
		route->refused_since = now;

	uint64_t refused = now - route->refused_since;
	int answer = refused > KNOCK_INTERVAL ? knock_if_due(route, now) : KNOCK_UNANSWERED;

	if (!answer)
		route->refused_since = now;
	if (patience && !route->has_carried)
		patience = MAX(patience, FIRST_CONTACT_PATIENCE);
	if (answer >= 0 && (!patience || now - route->refused_since <= patience))
		return POST_REFUSED;
	route->refused_since = ROUTE_IS_IDLE;
	return answer < 0 ? answer : -FI_ETIMEDOUT;
}
