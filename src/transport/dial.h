/* The connecting side of a handshake. */
#ifndef WEFT_TRANSPORT_DIAL_H
#define WEFT_TRANSPORT_DIAL_H

#include "transport/connection.h"

struct dial {
	uint64_t id; /* in the device's table, and in NCCL's copy of the handle */
	uint64_t listener;
	bool is_welcomed;
	struct wire_greeting welcome;
};

/* Only keeps the well-formed WELCOME; the next connect call acts on it. */
void dial_receive(struct connection *connection, const void *message, size_t length);

/* Forgets the connection's dial, if it has one. Called without the lock. */
void dial_end(struct connection *connection);

/*
 * Up to 2.26, NCCL drops the dials that lost a race without a word, and calls no finalize. Returns
 * one that the peer has refused, if such are all that the tenancy has left beside the caller's own
 * use. The caller closes it. Called without the lock.
 */
struct connection *dial_take_forgotten(struct tenancy *tenancy);

#endif
