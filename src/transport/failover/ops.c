#include "transport/failover/ops.h"

#include "transport/conn/errors.h"
#include "transport/failover/copy_retry.h"
#include "transport/failover/fence.h"
#include "transport/failover/flush_retry.h"
#include "transport/failover/paths.h"
#include "transport/failover/query.h"
#include "transport/failover/replay.h"
#include "transport/p2p/advert_tx.h"
#include "transport/p2p/eager_rx.h"
#include "transport/p2p/ops.h"

static bool read_control(struct connection *connection, const void *message, size_t length)
{
	uint8_t type = ((const struct wire_header *)message)->type;

	if (type == WIRE_DONE)
		replay_receive_done(connection, message, length);
	else if (type == WIRE_WRITTEN)
		fence_receive_written(connection, message, length);
	else if (type == WIRE_QUERY)
		fence_receive_query(connection, message, length);
	else if (type == WIRE_REPLY && connection->is_sender)
		query_receive_reply(connection, message, length, replay_act_on_reply);
	else if (type == WIRE_REPLY)
		connection_fail_violation(connection, "a malformed reply");
	else if (type == WIRE_FILLED) /* It is not safe to repeat, so WRITTEN takes its place. */
		connection_fail_violation(connection, "a malformed notice of arrival");
	else
		return false;
	return true;
}

/* If all paths are down, a new connection is reason to give each another try. */
static void find_a_path(struct connection *connection)
{
	paths_steer(connection);
	if (path_of(connection->control)->is_down) {
		connection->peer->path_failed_at = connection->lane->now;
		peer_review_soon(connection->lane, connection->peer);
	}
}

static void init_sender(struct connection *connection)
{
	struct failover_sender *sender = failover_sender_of(connection);

	sender_init(connection);
	sender->sender.start_write = replay_start;
	sender->sender.start_eager = replay_start_eager;
	list_init(&sender->unacked_sends);
	list_init(&sender->in_senders);
	find_a_path(connection);
}

static void configure_sender(struct connection *connection, const struct wire_greeting *welcome)
{
	sender_configure(connection, welcome);
	failover_sender_of(connection)->longest_whole = sender_of(connection)->longest_whole;
	sender_of(connection)->longest_whole = 0; /* Every send must be remembered. */
	paths_steer(connection);
}

const struct connection_ops failover_sender_ops = {
	.size = sizeof(struct failover_sender),
	.is_sender = true,
	.init = init_sender,
	.configure = configure_sender,
	.write_control = sender_write_close,
	.read_control = read_control,
	.request_completed = replay_note_eager_delivery,
	.eager_matched = replay_apply_done,
	.peer_left = replay_settle,
	.stop = replay_cancel,
};

static void init_receiver(struct connection *connection)
{
	receiver_init(connection);
	/* A flush reads through no rail more than it must, since any other may have failed. */
	receiver_of(connection)->default_flush_rails = 0;
	receiver_of(connection)->post_flush = flush_retry_post;
	receiver_of(connection)->post_copy = copy_retry_post;
	find_a_path(connection);
}

static void configure_receiver(struct connection *connection, const struct wire_greeting *hello)
{
	struct peer *peer = connection->peer;
	/* A HELLO leaves path 0 if that is down or busy, which need not be found out twice. */
	unsigned int path =
		hello->path ? hello->path : connection->lane->p2p.next_path++ % peer->paths;

	connection->control = &peer->control[path];
	paths_steer(connection);
	connection->params.repeats_adverts = true;
	connection->params.has_fast_path = !connection->params.bars_immediates;
	if (!connection->communicator->exact_sizes && !(hello->flags & GREETING_EXACT_SIZES))
		eager_rx_grant(connection);
	/* All the stripes of a message may come over one rail. */
	receiver_of(connection)->credit_per_buffer =
		(int32_t)(connection->params.max_transfer < MAX_MESSAGE ? MAX_RAILS : peer->paths);
}

static size_t write_receivers_control(const struct connection *connection, enum wire_type type,
				      void *body)
{
	return type == WIRE_DONE ? fence_write_done(connection, body)
				 : receiver_write_close(connection, type, body);
}

const struct connection_ops failover_receiver_ops = {
	.size = sizeof(struct receiver),
	.init = init_receiver,
	.configure = configure_receiver,
	.write_control = write_receivers_control,
	.read_control = read_control,
	.resume = advert_tx_resume,
	.request_completed = receiver_request_completed,
	.request_abandoned = receiver_request_abandoned,
	.eager_matched = fence_confirm,
	.has_stripe = fence_has_stripe,
	.stop = receiver_stop,
	.release = receiver_release,
};
