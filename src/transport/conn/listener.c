#include "transport/conn/listener.h"

#include <string.h>

#include "base/identity.h"
#include "base/log.h"
#include "transport/conn/handshake.h"
#include "transport/conn/handshake_tx.h"
#include "transport/conn/lifecycle.h"
#include "transport/lane/control_rx.h"

/* less than a sender waits for its first keepalive */
#define ACCEPT_TIMEOUT (250 * MILLISECOND)

static void enlist(struct listener *listener, struct list *list)
{
	listener->since = clock_ns();
	list_append(list, &listener->link);
}

void listener_begin(struct listener *listener)
{
	enlist(listener, &listener->lane->conn.listening);
}

bool listener_receive(struct lane *lane, struct operation *rx)
{
	const struct wire_greeting *hello = (const struct wire_greeting *)rx->body;

	if (!greeting_is_well_formed(lane, hello, rx->length))
		return false;

	struct listener *listener = slots_find(&lane->conn.listeners, hello->header.token);

	if (listener && !listener->has_hello) {
		memcpy(&listener->hello, hello, rx->length);
		listener->hello.path = rx->route->rail; /* the rail that it came in on */
		listener->has_hello = true;
		list_remove(&listener->link);
		enlist(listener, &lane->conn.unanswered);
		return false;
	}
	if (listener && listener->hello.token == hello->token)
		return false;
	list_append(&lane->conn.unmatched_hellos, &rx->link);
	return true;
}

/* Answers a HELLO with CLOSE, so that its sender does not wait for ever. */
static void refuse(struct lane *lane, const struct wire_greeting *hello)
{
	struct connection *connection = NULL;
	struct peer *peer;

	if (!lane->closed && !peer_of_greeting(lane, hello, &peer))
		connection = connection_create(lane, peer, lane->conn.receiver_ops);
	if (connection) {
		connection->handshake.peer_token = hello->token;
		connection_discard(connection);
	}
}

void listeners_refuse_unmatched(struct lane *lane)
{
	while (!list_is_empty(&lane->conn.unmatched_hellos)) {
		struct operation *rx =
			owner_of(list_pop(&lane->conn.unmatched_hellos), struct operation, link);

		refuse(lane, (const struct wire_greeting *)rx->body);
		control_rx_post(lane, rx);
	}
}

static enum status welcome(struct listener *listener)
{
	const struct wire_greeting *hello = &listener->hello;
	struct lane *lane = listener->lane;
	struct peer *peer;
	int error = peer_of_greeting(lane, hello, &peer);

	if (error)
		return handshake_report_address(lane, error);

	struct connection *connection = connection_create(lane, peer, lane->conn.receiver_ops);

	if (!connection)
		return STATUS_SYSTEM;
	connection->communicator = listener->communicator;
	listener->connection = connection;

	enum status status = handshake_agree(connection, hello);

	if (!status)
		connection->ops->configure(connection, hello);
	/* The sender reads the mismatch in WELCOME, and so reports it too. */
	if (!status || status == STATUS_USAGE)
		handshake_send(connection, WIRE_WELCOME);
	return status;
}

void listener_abort(struct listener *listener)
{
	list_remove(&listener->link);
	if (listener->connection)
		connection_discard(listener->connection);
	else if (listener->has_hello && !listener->is_spent)
		refuse(listener->lane, &listener->hello);
	listener->connection = NULL;
	listener->is_spent = true;
}

enum status listener_answer(struct listener *listener)
{
	enum status status = welcome(listener);

	list_remove(&listener->link);
	if (status && status != STATUS_USAGE)
		listener_abort(listener);
	return status;
}

static struct listener *oldest(const struct list *list)
{
	return list_is_empty(list) ? NULL : owner_of(list->next, struct listener, link);
}

/*
 * A listener does not know its peer, so it can send no keepalive. One warning covers all listeners.
 */
void listeners_warn_of_long_wait(struct lane *lane, uint64_t now)
{
	const struct listener *listener = oldest(&lane->conn.listening);

	if (!listener || !lane_wait_is_long(lane, listener->since, now))
		return;
	log_warn("%s has waited %d s on %s for a peer to connect. That rank may be "
		 "slow, have failed or be unable to get through: look at the others' logs. Or it "
		 "has chosen another algorithm: give all ranks the same NCCL_ALGO and tuner.%s%s",
		 identity_describe_self().text, (int)((now - listener->since) / SECOND),
		 lane->device->name, lane->conn.difference ? " " : "",
		 lane->conn.difference ? lane->conn.difference : "");
	while (!list_is_empty(&lane->conn.listening))
		list_append(&lane->conn.long_listening, list_pop(&lane->conn.listening));
}

uint64_t listeners_waiting_since(const struct lane *lane)
{
	const struct listener *listener =
		oldest(&lane->conn.long_listening) ?: oldest(&lane->conn.listening);

	return listener ? listener->since : 0;
}

void listeners_review(struct lane *lane)
{
	uint64_t now = clock_ns();

	listeners_refuse_unmatched(lane);
	if (lane->failure.cause)
		return;
	listeners_warn_of_long_wait(lane, now);
	/*
	 * On fabric efa, a sender's keepalives are ordered sends until it has its WELCOME, and
	 * losing one would be fatal.
	 */
	for (struct listener *listener; lane->provider->orders_sends &&
					(listener = oldest(&lane->conn.unanswered)) &&
					now - listener->since >= ACCEPT_TIMEOUT;)
		listener->failure = listener_answer(listener);
}
