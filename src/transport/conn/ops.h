/*
 * What differs between kinds of connection. This folder holds what they all have, and reaches the
 * rest through this table. p2p/ops.c fills it in for a sender and for a receiver, rma/link.c
 * for a link, and failover/ for all three again. An entry that a kind has no use for is NULL.
 */
#ifndef WEFT_TRANSPORT_CONN_OPS_H
#define WEFT_TRANSPORT_CONN_OPS_H

#include "wire/wire.h"
#include <stdbool.h>

struct connection;
struct request;

struct connection_ops {
	size_t size; /* of the struct that begins with its struct connection */
	bool is_sender;

	void (*init)(struct connection *connection);
	/*
	 * The two ends have agreed. Sets the parameters and the control route from the peer's
	 * greeting.
	 */
	void (*configure)(struct connection *connection, const struct wire_greeting *greeting);
	/*
	 * Fills in what only this kind knows of a pending control message, and returns its length.
	 */
	size_t (*write_control)(const struct connection *connection, enum wire_type type,
				void *body);
	/*
	 * Acts on a control message other than ADVERT and EAGER. Returns false if this kind of
	 * connection does not handle that type.
	 */
	bool (*read_control)(struct connection *connection, const void *message, size_t length);
	/* Posts what waits beside stalled requests. True on any progress. */
	bool (*resume)(struct connection *connection);

	/* The last operation of a request that is under way has completed. */
	void (*request_completed)(struct request *request);
	/*
	 * The connection is closing with this request open. True if a late write may still name it.
	 */
	bool (*request_abandoned)(struct request *request);

	/*
	 * An eager message has met its buffer: at a sender in an advert, at a receiver in a copy.
	 */
	void (*eager_matched)(struct connection *connection);

	/* With failover: whether a write that the peer asks about has been seen. */
	bool (*has_stripe)(const struct connection *connection, const struct wire_stripe *stripe);

	/* The peer will begin nothing more. */
	void (*peer_left)(struct connection *connection);
	/* The connection has failed or is closing. Takes back all that waits to be posted. */
	void (*stop)(struct connection *connection);
	/* It is closing. Gives back what it holds of the lane. */
	void (*release)(struct connection *connection);
};

#endif
