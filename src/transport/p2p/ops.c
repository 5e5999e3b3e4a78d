#include "transport/p2p/ops.h"

#include "transport/p2p/advert_ring.h"
#include "transport/p2p/advert_tx.h"
#include "transport/p2p/eager_rx.h"
#include "transport/p2p/eager_tx.h"
#include "transport/p2p/flush.h"
#include "transport/p2p/tagged.h"
#include "transport/p2p/write.h"

static bool read_control(struct connection *connection, const void *message, size_t length)
{
	bool is_filled = ((const struct wire_header *)message)->type == WIRE_FILLED;

	if (is_filled)
		write_receive_filled(connection, message, length);
	return is_filled;
}

void sender_init(struct connection *connection)
{
	struct sender *sender = sender_of(connection);

	sender->started = sender->finished = WIRE_FIRST_NUMBER;
	sender->oldest = sender->known = WIRE_FIRST_NUMBER;
	sender->start_write = write_start;
	sender->start_eager = eager_tx_start;
}

void sender_configure(struct connection *connection, const struct wire_greeting *welcome)
{
	connection->control = &connection->peer->control[welcome->path];
	connection->peer->next_data = &connection->peer->data[welcome->path];
	connection->params.stream = welcome->stream;
	connection->params.eager_limit =
		(uint16_t)MIN(welcome->eager_limit, eager_own_limit(connection->lane));
	connection->params.eager_window = welcome->eager_window;
	connection->params.eager_path = welcome->path;
	connection->params.has_fast_path = connection->lane->writes;
	sender_of(connection)->longest_whole = write_longest_whole(connection);
}

size_t sender_write_close(const struct connection *connection, enum wire_type type, void *body)
{
	const struct sender *sender = sender_of(connection);
	struct wire_close *close = body;

	close->header.count |= sender->finished == sender->started ? CLOSE_QUIET : 0;
	close->next_number = sender->finished;
	return sizeof(*close);
}

static void sender_request_completed(struct request *request)
{
	if (likely(request->state == REQUEST_MOVING))
		request_finish_send(request);
	else
		write_queue_filled(request);
}

/* A sender with writes under way answers later, when NCCL learns of the failure. */
static void sender_peer_left(struct connection *connection)
{
	const struct sender *sender = sender_of(connection);

	if (connection->handshake.peer_wants_answer && sender->finished == sender->started)
		connection_fail(connection, connection->errors.failure);
}

const struct connection_ops sender_ops = {
	.size = sizeof(struct sender),
	.is_sender = true,
	.init = sender_init,
	.configure = sender_configure,
	.write_control = sender_write_close,
	.read_control = read_control,
	.request_completed = sender_request_completed,
	.peer_left = sender_peer_left,
};

void receiver_init(struct connection *connection)
{
	struct receiver *receiver = receiver_of(connection);

	receiver->posted = receiver->arrived = receiver->batch.first_number = WIRE_FIRST_NUMBER;
	list_init(&receiver->unadvertised);
	list_init(&receiver->eager.early);
	list_init(&receiver->eager.out_of_turn);
	receiver->post_copy = eager_rx_post_copy;
	receiver->default_flush_rails = (uint8_t)((1u << connection->lane->iface_count) - 1);
	receiver->post_flush = flush_post_reads;
}

/* The receiver chooses the control path, the stream and the eager limit for both ends. */
static void receiver_configure(struct connection *connection, const struct wire_greeting *hello)
{
	struct lane *lane = connection->lane;
	struct peer *peer = connection->peer;
	bool needs_exact_sizes =
		connection->communicator->exact_sizes || (hello->flags & GREETING_EXACT_SIZES);

	connection->control = &peer->control[lane->p2p.next_path++ % peer->paths];
	connection->params.stream = lane->p2p.next_stream++;
	if (!lane->writes)
		return;
	connection->params.has_fast_path = !connection->params.bars_immediates;
	receiver_of(connection)->credit_per_buffer =
		(int32_t)DIV_ROUND_UP(peer->paths, (unsigned int)lane->iface_count);
	if (!needs_exact_sizes)
		eager_rx_grant(connection);
}

size_t receiver_write_close(const struct connection *connection, enum wire_type type, void *body)
{
	struct wire_close *close = body;

	close->next_number = receiver_of(connection)->arrived;
	return sizeof(*close);
}

void receiver_request_completed(struct request *request)
{
	struct receiver *receiver = receiver_of(request->connection);

	if (request->kind == REQUEST_RECEIVE) {
		eager_rx_note_copy(request, COPY_COMPLETION);
		return;
	}
	receiver->finished_flushes++;
	if (--receiver->flushes == 0)
		receiver->flushing_rails = 0;
	request_finish(request);
}

bool receiver_request_abandoned(struct request *request)
{
	struct lane *lane = request->connection->lane;
	bool may_be_named_later = !lane->closed && advert_ring_invites_write(request);

	if (request->state == REQUEST_ADVERTISED)
		advert_ring_withdraw(lane, request);
	return may_be_named_later;
}

void receiver_stop(struct connection *connection)
{
	advert_tx_stop(connection);
	eager_rx_drop_early_messages(connection);
}

void receiver_release(struct connection *connection)
{
	/* An empty receive has no mr, whose closing would have cancelled it. */
	if (connection->requests.open && !connection->lane->writes)
		tagged_cancel_receives(connection);
	eager_rx_revoke_grant(connection);
}

const struct connection_ops receiver_ops = {
	.size = sizeof(struct receiver),
	.init = receiver_init,
	.configure = receiver_configure,
	.write_control = receiver_write_close,
	.read_control = read_control,
	.resume = advert_tx_resume,
	.request_completed = receiver_request_completed,
	.request_abandoned = receiver_request_abandoned,
	.stop = receiver_stop,
	.release = receiver_release,
};
