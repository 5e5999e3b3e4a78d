#include "transport/lane/refusal.h"

#include "fabric/tcp_check.h"
#include "transport/lane/peer.h"

/* Making the first connection needs the peer to run, and it may be busy starting up. */
#define FIRST_CONTACT_TIMEOUT (20 * SECOND)
#define TCP_CHECK_INTERVAL (2 * SECOND)

/* No provider's queue is full with fewer sends than this. */
enum { SHORT_QUEUE = 128 };

/* The answer holds for all routes to the peer. */
static int check_tcp_if_due(const struct route *route, uint64_t now)
{
	struct peer *peer = route->peer;

	if (!peer || !route->iface->rail->provider->is_software)
		return TCP_CHECK_UNANSWERED;
	if (now - peer->tcp_checked_at > TCP_CHECK_INTERVAL) {
		peer->tcp_checked_at = now;
		peer->tcp_answer = tcp_check(peer->address, route->endpoint->address_size);
	}
	return peer->tcp_answer;
}

int route_note_refusal(struct route *route, uint64_t timeout)
{
	if (!route->iface->rail->provider->makes_connections)
		return POST_REFUSED;

	uint64_t now = clock_ns();

	route->has_carried |= route->refused_since == ROUTE_IS_CARRYING;
	if (route->refused_since <= ROUTE_IS_CARRYING || route->endpoint->sends >= SHORT_QUEUE)
		route->refused_since = now;

	uint64_t refused = now - route->refused_since;
	int answer =
		refused > TCP_CHECK_INTERVAL ? check_tcp_if_due(route, now) : TCP_CHECK_UNANSWERED;

	if (!answer)
		route->refused_since = now;
	if (timeout && !route->has_carried)
		timeout = MAX(timeout, FIRST_CONTACT_TIMEOUT);
	if (answer >= 0 && (!timeout || now - route->refused_since <= timeout))
		return POST_REFUSED;
	route->refused_since = ROUTE_IS_IDLE;
	return answer < 0 ? answer : -FI_ETIMEDOUT;
}
