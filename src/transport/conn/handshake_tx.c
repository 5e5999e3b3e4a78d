#include "transport/conn/handshake_tx.h"

#include <string.h>

#include "base/identity.h"

uint8_t greeting_own_flags(const struct connection *connection)
{
	const struct provider *provider = connection->lane->provider;

	return (connection->communicator->exact_sizes ? GREETING_EXACT_SIZES : 0) |
	       (provider->immediate_takes_receive ? GREETING_IMMEDIATE_TAKES_RECEIVE : 0) |
	       (connection->lane->device->fails_over ? GREETING_FAILOVER : 0);
}

uint32_t greeting_own_max_transfer(const struct lane *lane)
{
	size_t limit = MIN(lane->provider->max_transfer, INT32_MAX);

	return (uint32_t)(limit - limit % ORDERED_LINE);
}

size_t greeting_length(size_t rails, size_t address_size)
{
	return offsetof(struct wire_greeting, addresses) + rails * 2 * address_size;
}

static size_t write_greeting(const struct connection *connection, struct wire_greeting *greeting)
{
	const struct lane *lane = connection->lane;
	const struct weft_stats_identity self = identity_of_self();
	size_t size = lane->address_size;

	*greeting = (struct wire_greeting){
		.header = greeting->header,
		.version = WIRE_VERSION,
		.protocol = lane->provider->protocol,
		.flags = greeting_own_flags(connection),
		.address_size = (uint8_t)size,
		.token = connection->token,
		.lane = lane->id,
		.process = self.pid,
		.process_id = self.id,
		.rank = self.rank,
		.max_transfer = greeting_own_max_transfer(lane),
		.stream = connection->params.stream,
		.eager_limit = connection->params.eager_limit,
		.eager_window = connection->params.eager_window,
		.path = (uint8_t)(connection->control - connection->peer->control),
		.keepalive_address = (uintptr_t)lane->ifaces[0].keepalive_area,
		.keepalive_key = lane->ifaces[0].keepalive_registration.key,
		.job_settings = connection->communicator->job_settings,
	};
	greeting->header.count = (uint8_t)lane->iface_count;
	memcpy(greeting->host, self.host, sizeof(greeting->host));
	for (size_t i = 0; i < (size_t)lane->iface_count; i++) {
		memcpy(&greeting->addresses[2 * i * size], lane->ifaces[i].control.address, size);
		memcpy(&greeting->addresses[(2 * i + 1) * size],
		       iface_data_address(&lane->ifaces[i]), size);
		memcpy(greeting->nics[i], lane->ifaces[i].rail->name, WIRE_NIC_NAME);
	}
	return greeting_length((size_t)lane->iface_count, size);
}

static size_t write_close(const struct connection *connection, struct wire_close *close)
{
	close->header.count = (connection->is_established ? CLOSE_ESTABLISHED : 0) |
			      (connection->errors.failure.cause ? CLOSE_ABORTED : 0) |
			      (connection->handshake.wants_answer ? CLOSE_WANTS_ANSWER : 0) |
			      (connection->communicator ? 0 : CLOSE_UNWELCOMED);
	return connection->ops->write_control(connection, WIRE_CLOSE, close);
}

static size_t write_message(const struct connection *connection, enum wire_type type, void *body)
{
	if (type == WIRE_HELLO)
		((struct wire_header *)body)->token = connection->connect.attempt->listener;
	if (type == WIRE_HELLO || type == WIRE_WELCOME || type == WIRE_JOIN)
		return write_greeting(connection, body);
	if (type == WIRE_READY)
		return sizeof(struct wire_header);
	return type == WIRE_CLOSE ? write_close(connection, body)
				  : connection->ops->write_control(connection, type, body);
}

bool handshake_send_pending(struct connection *connection)
{
	bool progressed = false;

	while (connection->handshake.pending) {
		enum wire_type type = __builtin_ctz(connection->handshake.pending);
		struct operation *tx = control_tx_take(connection, type);

		if (!tx) {
			connection_stall(connection);
			break;
		}
		connection->handshake.pending &= ~(1u << type);
		control_tx_send(connection->lane, tx, write_message(connection, type, tx->body));
		progressed = true;
	}
	return progressed;
}

void handshake_send(struct connection *connection, enum wire_type type)
{
	connection->handshake.pending |= 1u << type;
	handshake_send_pending(connection);
}

void handshake_queue_close(struct connection *connection)
{
	bool is_needed =
		!connection->handshake.peer_next_number || connection->handshake.peer_wants_answer;

	if (connection->handshake.has_queued_close)
		return;
	connection->handshake.has_queued_close = true;
	connection->handshake.pending =
		connection->handshake.peer_token && is_needed ? 1u << WIRE_CLOSE : 0;
	if (connection->handshake.pending)
		connection_stall(connection);
}
