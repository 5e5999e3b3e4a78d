#include "transport/p2p/ops.h"

#include "transport/p2p/eager.h"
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
}

static void sender_configure(struct connection *connection, const struct wire_greeting *welcome)
{
	connection->control = &connection->peer->control[welcome->path];
	connection->params.stream = welcome->stream;
	connection->params.eager_limit =
		(uint16_t)MIN(welcome->eager_limit, eager_own_limit(connection->lane));
	connection->params.has_fast_path = connection->lane->writes;
}

size_t sender_write_close(const struct connection *connection, enum wire_type type, void *body)
{
	const struct sender *sender = sender_of(connection);
	struct wire_close *close = body;

	close->header.count |= sender->finished == sender->started ? CLOSE_QUIET : 0;
	close->next_number = sender->finished;
	return sizeof(*close);
}

void sender_request_completed(struct request *request)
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
	if (!needs_exact_sizes && connection->control->iface->eager_grants) {
		connection->params.eager_limit = eager_own_limit(lane);
		connection->control->iface->eager_grants -= connection->params.eager_limit != 0;
	}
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

	if (request->kind == REQUEST_FLUSH) {
		receiver->finished_flushes++;
		if (--receiver->flushes == 0)
			receiver->flushing_rails = 0;
	}
	request_finish(request);
}

bool receiver_request_abandoned(struct request *request)
{
	struct lane *lane = request->connection->lane;
	bool may_be_named_later = !lane->closed && advert_tx_invites_write(request);

	if (request->state == REQUEST_ADVERTISED)
		advert_tx_withdraw(lane, request);
	return may_be_named_later;
}

void receiver_stop(struct connection *connection)
{
	advert_tx_stop(connection);
	eager_drop_early_message(connection);
}

static void receiver_release(struct connection *connection)
{
	/* An empty receive has no mr, whose closing would have cancelled it. */
	if (connection->requests.open && !connection->lane->writes)
		tagged_cancel_receives(connection);
	if (connection->params.eager_limit)
		connection->control->iface->eager_grants++;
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
