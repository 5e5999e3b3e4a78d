/* The accepting side of a handshake. A listener yields one connection. */
#ifndef WEFT_TRANSPORT_CONN_LISTENER_H
#define WEFT_TRANSPORT_CONN_LISTENER_H

#include "transport/conn/connection.h"

struct listener {
	struct lane *lane;
	const struct communicator *communicator;
	uint64_t id;      /* what NCCL knows it by */
	uint64_t token;   /* what peers know it by */
	struct list link; /* in one of the lists of listeners in lane->conn */
	uint64_t since;   /* when it was put there */
	bool has_hello, is_spent;
	enum status failure;           /* already logged */
	struct connection *connection; /* from WELCOME until accept returns it */
	struct wire_greeting hello;
};

/* Starts the clock of its wait for a HELLO. */
void listener_begin(struct listener *listener);

/*
 * Takes a HELLO, for whichever listener it names. It only keeps it, since answering adds addresses,
 * which a poll must not do. Returns whether it has kept the rx buffer too.
 */
bool listener_receive(struct lane *lane, struct operation *rx);

/* Since when the oldest listener has had no HELLO; 0 if there is none. */
uint64_t listeners_waiting_since(const struct lane *lane);

/* None of the rest is for the data path. */

/* Makes the connection for the HELLO that it has, and sends WELCOME. */
enum status listener_answer(struct listener *listener);

/* Ends its handshake, and tells the sender, unless that has its answer already. */
void listener_abort(struct listener *listener);

/* Sends CLOSE to those who asked for a listener that is closed or taken. */
void listeners_refuse_unmatched(struct lane *lane);

/* Warns if a listener has had no HELLO for WEFT_PATIENCE. */
void listeners_warn_of_long_wait(struct lane *lane, uint64_t now);

/*
 * The two above, and on fabric efa it answers HELLOs that have waited. This cannot be left to
 * accept, which NCCL calls only once it has heard from every peer of that step.
 */
void listeners_review(struct lane *lane);

#endif
