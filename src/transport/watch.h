/*
 * A lane's look at the clock. A side that only waits has nothing in flight that could fail, so this
 * finds who is waited for, has them probed, and says so when a wait grows long.
 */
#ifndef WEFT_TRANSPORT_WATCH_H
#define WEFT_TRANSPORT_WATCH_H

#include "transport/connection.h"

/* Makes a round if one is due. Polls call it now and then, and the keeper at every visit. */
void watch_lane(struct lane *lane);

/*
 * For a wait that no request stands for: a send with no buffer to go to. A handshake is
 * expected from the start.
 */
static inline void watch_expect(struct connection *connection)
{
	connection->wait.sends = connection->sender.started;
	if (!list_is_linked(&connection->wait.link))
		list_append(&connection->lane->expecting, &connection->wait.link);
}

/* Brings the next round forward, and has it look at this peer. */
void watch_hurry(struct lane *lane, struct peer *peer);

/* Whether a wait that began then has lasted long enough to be mentioned. */
bool watch_is_overdue(const struct lane *lane, uint64_t since, uint64_t now);

#endif
