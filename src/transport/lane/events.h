/*
 * What a lane tells the connections that use it, and asks of them. This folder knows no connection,
 * so conn/events.c fills the table in. None of these is called on the data path.
 */
#ifndef WEFT_TRANSPORT_LANE_EVENTS_H
#define WEFT_TRANSPORT_LANE_EVENTS_H

#include "transport/lane/failure.h"

struct lane;
struct operation;
struct peer;

/* How much the connection that sent a control message still needs it to arrive. */
enum need {
	NEED_NONE,    /* the connection has failed or is closed */
	NEED_PASSING, /* its peer has left, so the message is not worth a wait */
	NEED_FULL,
};

struct lane_events {
	/* lane->failure says why. */
	void (*lane_failed)(struct lane *lane);
	/* The peer is gone, or has been silent for too long. */
	void (*peer_lost)(struct peer *peer, struct failure failure);
	/* Whether any connection to the peer still works. */
	bool (*peer_is_needed)(const struct peer *peer);
	/* A control message will never arrive. Afterwards it belongs to no request. */
	void (*control_failed)(struct lane *lane, struct operation *tx, struct failure failure);
	/* A control message has timed out and will be sent again, so it may arrive twice. */
	void (*control_repeated)(struct lane *lane, struct operation *tx);
	enum need (*control_need)(const struct lane *lane, const struct operation *tx);
};

#endif
