/* The accepting side of a handshake. A listener yields one connection. */
#ifndef WEFT_TRANSPORT_LISTENER_H
#define WEFT_TRANSPORT_LISTENER_H

#include "transport/connection.h"

struct listener {
	struct tenancy *tenancy;
	uint64_t id;      /* what NCCL knows it by */
	uint64_t token;   /* and what peers do */
	struct list link; /* in the lane's `undialled` or `unanswered` */
	uint64_t since;   /* it was put there */
	bool has_hello, has_yielded;
	enum status failure;           /* already logged */
	struct connection *connection; /* its own, from WELCOME until accept returns it */
	struct wire_greeting hello;
};

/* Only keeps a HELLO, since answering inserts addresses. Returns whether it keeps the inbox too. */
bool listener_receive(struct lane *lane, struct operation *inbox);

/* Tells those who dialled a listener that is gone or taken. Not for the data path. */
void listener_refuse_strays(struct lane *lane);

/*
 * The same, and what else must not wait for NCCL to call accept, which it does only once it has
 * heard from every peer of that step. Not for the data path.
 */
void listeners_tend(struct lane *lane);

#endif
