/* Asking a write's target what has become of it, when its origin does not know. */
#ifndef WEFT_TRANSPORT_FAILOVER_QUERY_H
#define WEFT_TRANSPORT_FAILOVER_QUERY_H

#include "transport/conn/connection.h"

/* An immediate that is not confirmed by then is lost, or its receiver is paused. */
#define CONFIRMATION_TIMEOUT (500 * MILLISECOND)

enum stripe_state {
	STRIPE_UNSENT, /* not yet written; or lost, and sure never to land */
	STRIPE_OUT,
	STRIPE_ARRIVED,
};

struct stripe {
	struct operation *operation; /* while the provider has it */
	uint64_t posted;
	uint64_t next_query; /* when to ask the receiver about it; 0 for not yet */
	uint32_t offset, length;
	uint32_t endpoint_name;
	uint8_t state, path;
	uint8_t queries;
	bool is_acknowledged;
};

/* The NIC has acknowledged the stripe's write. */
static inline void query_note_delivery(const struct lane *lane, struct peer *peer,
				       struct stripe *stripe)
{
	peer->latest_written = MAX(peer->latest_written, stripe->posted);
	stripe->is_acknowledged = true;
	stripe->next_query = lane->now + CONFIRMATION_TIMEOUT;
}

/* Its write has failed. Returns false if it would fail on any path. */
bool query_note_error(struct lane *lane, const struct route *route, struct stripe *stripe,
		      struct failure failure);

/* One tick's queries on a connection. What does not fit waits for the next tick. */
struct query {
	struct connection *connection;
	unsigned int messages; /* how many more it may begin */
	struct operation *tx;  /* the one that is being filled, or NULL */
};

/* Also takes the stripe's path down if its write has stalled. */
void query_add_if_due(struct query *query, struct stripe *stripe, uint64_t number,
		      unsigned int index);
void query_send(struct query *query);

/* Calls `act` for each stripe that the reply names. */
void query_receive_reply(struct connection *connection, const void *message, size_t length,
			 void (*act)(struct connection *connection,
				     const struct wire_stripe *answered));

/*
 * A reply counts only if it names the write endpoint that the stripe last went to. Any other is
 * about an earlier write, which is dealt with, and gives REPLY_NONE.
 */
enum reply query_judge(const struct connection *connection, const struct stripe *stripe,
		       const struct wire_stripe *answered);

#endif
