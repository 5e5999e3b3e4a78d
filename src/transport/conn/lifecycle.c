#include "transport/conn/lifecycle.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "transport/conn/errors.h"
#include "transport/conn/handshake_tx.h"
#include "transport/conn/request.h"

struct connection *connection_create(struct lane *lane, struct peer *peer,
				     const struct connection_ops *ops)
{
	struct connection *connection = calloc(1, ops->size);
	uint64_t token =
		connection ? slots_add(&lane->conn.connections, connection, random_bits()) : 0;

	if (!token) {
		log_warn("cannot make another connection on %s: %s.", lane->device->name,
			 slots_why_full(&lane->conn.connections));
		free(connection);
		return NULL;
	}
	connection->lane = lane;
	connection->peer = peer;
	connection->control = &peer->control[0];
	connection->token = token;
	connection->ops = ops;
	connection->is_sender = ops->is_sender;
	list_init(&connection->in_stalled);
	list_init(&connection->requests.stalled);
	list_init(&connection->mrs.all);
	peer->loss_is_reported = false;
	list_append(&peer->connections, &connection->in_peer);
	list_append(&lane->conn.expecting, &connection->in_expecting);
	ops->init(connection);
	return connection;
}

bool connection_resume(struct connection *connection)
{
	bool progressed = handshake_send_pending(connection);

	if (connection->is_closed) {
		if (!list_is_linked(&connection->in_stalled)) {
			list_remove(&connection->in_peer);
			free(connection);
		}
		return progressed;
	}
	progressed |= requests_resume(connection);
	if (connection->ops->resume)
		progressed |= connection->ops->resume(connection);
	return progressed;
}

void connection_discard(struct connection *connection)
{
	struct lane *lane = connection->lane;

	connection_stop(connection);
	if (connection->ops->release)
		connection->ops->release(connection);
	requests_abandon(connection);
	slots_remove(&lane->conn.connections, connection->token);
	list_remove(&connection->in_expecting);
	handshake_queue_close(connection);
	connection->is_closed = true;
	list_remove(&connection->in_stalled);
	connection_resume(connection);
}
