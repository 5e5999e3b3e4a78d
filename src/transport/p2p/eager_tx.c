#include "transport/p2p/eager_tx.h"

#include <string.h>

struct operation *eager_tx_prepare(struct request *request, struct route *route, bool is_long)
{
	struct connection *connection = request->connection;
	struct sender *sender = sender_of(connection);
	unsigned int slot = eager_tx_next_slot(connection);
	uint64_t sequence = sender->eager.sent++;
	const struct wire_header header = {
		.token = connection->handshake.peer_token,
		.type = WIRE_EAGER,
		.count = (uint8_t)(sequence % EAGER_IS_LONG | (is_long ? EAGER_IS_LONG : 0)),
		.number = (uint16_t)request->tag,
	};
	struct operation *tx = control_tx_begin(route, connection->token, header);
	struct wire_long_eager *eager = (struct wire_long_eager *)tx->body;

	eager->head.first_unknown = (uint32_t)sender->known;
	tx->length = is_long ? sizeof(*eager) : sizeof(eager->head);
	if (is_long) {
		eager->sequence = sequence;
		memset(eager->padding, 0, sizeof(eager->padding));
	}
	request->eager_bit = (uint8_t)(1u << slot);
	request->moved = request->size;
	sender->eager.unmatched |= request->eager_bit;
	sender->eager.undelivered |= request->eager_bit;
	sender->eager.slots[slot].tag = request->tag;
	tally_add(&route->endpoint->sent, request->size);
	eager_tx_attach(tx, request);
	return tx;
}

/*
 * The short header lets EFA inline a tiny message. But libfabric before 2.6 would then copy even
 * GPU memory with the CPU, and the receiver's copy of an LL128 line should start on a line.
 */
void eager_tx_start(struct request *request, struct route *route)
{
	bool is_long = request->size &&
		       (request->mr->region->on_gpu || eager_could_be_ll128(request->size));
	struct operation *tx = eager_tx_prepare(request, route, is_long);

	control_tx_send(request->connection->lane, tx, tx->length);
}

bool eager_tx_match(struct connection *connection, uint64_t number, int32_t tag)
{
	struct eager_window *window = &sender_of(connection)->eager;
	unsigned int size = connection->params.eager_window;

	/* The next slot to be used is that of the oldest message. */
	for (unsigned int i = 0; i < size; i++) {
		unsigned int slot = (unsigned int)(window->sent + i) & (size - 1);

		if (window->unmatched >> slot & 1 && window->slots[slot].tag == tag) {
			window->unmatched ^= (uint8_t)(1u << slot);
			window->slots[slot].number = number;
			return true;
		}
	}
	return false;
}
