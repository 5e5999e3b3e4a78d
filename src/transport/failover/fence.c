#include "transport/failover/fence.h"

#include <string.h>

#include "base/log.h"
#include "transport/conn/handshake_tx.h"
#include "transport/failover/paths.h"
#include "transport/lane/control_rx.h"
#include "transport/p2p/write.h"
#include "transport/rma/target.h"

#define FENCE_TIMEOUT (3 * SECOND)
#define REOPEN_INTERVAL (2 * SECOND)

void fence_confirm(struct connection *connection)
{
	if (!connection->is_ending)
		handshake_queue(connection, WIRE_DONE);
}

size_t fence_write_done(const struct connection *connection, struct wire_done *done)
{
	const struct receiver *receiver = receiver_of(connection);
	uint64_t missing = receiver->posted - receiver->arrived, waiting = 0;

	for (unsigned int back = 1; missing && back <= WIRE_RING; back++) {
		unsigned int place = (receiver->posted - back) % WIRE_RING;

		if (receiver->ring[place]) {
			waiting |= UINT64_C(1) << place;
			missing--;
		}
	}
	done->posted = receiver->posted;
	done->waiting = waiting;
	return sizeof(*done);
}

static void take_immediate(struct lane *lane, struct iface *iface,
			   const struct fi_cq_data_entry *entry)
{
	struct request *part = request_of_cookie(lane, immediate_unpack(entry->data).cookie);

	if (entry->op_context)
		control_rx_post(lane, entry->op_context);
	if (unlikely(lane->rma) && completion_is_immediate(entry))
		target_take_immediate(lane->rma, iface, entry->data, entry->len);
	if (!completion_is_immediate(entry) || !part)
		return;
	write_receive_immediate(lane, iface, entry->data, entry->len);
	if (part->state == REQUEST_DONE && !(part->connection->handshake.pending & 1u << WIRE_DONE))
		fence_confirm(part->connection);
}

/* Closes the iface's write endpoint and opens another. Its posted receives go with it. */
static void fence(struct lane *lane, struct iface *iface, const char *why, const char *whose)
{
	list_for_each_safe(node, &lane->retries)
		if (owner_of(node, struct operation, link)->route == &iface->inbound_data)
			list_remove(node);
	pool_init(&iface->immediate_receives, iface->immediate_receives.memory,
		  iface->immediate_receives.entry_size, iface->immediate_receives.capacity);
	iface->counts.fences++;
	log_note("fencing the writes that come in on %s, since %s%s.", iface->rail->name, why,
		 whose);
	write_endpoint_renew(&iface->write_endpoint, clock_ns());
}

/* Whoever wrote has an error of its own. A write endpoint that is beyond use is replaced. */
static void take_failure(struct lane *lane, struct iface *iface, int result)
{
	struct failed_operation failed = { 0 };

	if (result == QUEUE_HAS_FAILURE)
		result = queue_read_failure(&iface->write_endpoint.queue, &failed);
	if (result == QUEUE_EMPTY)
		return;
	iface->counts.errors++;
	if (result || fabric_error_is_fatal(lane->provider, failed.error))
		fence(lane, iface, "their queue has failed", "");
	else if (failed.context)
		control_rx_post(lane, failed.context);
}

static NEVER_INLINE void take_entries(struct lane *lane, struct iface *iface,
				      const struct fi_cq_data_entry *entries, ssize_t count)
{
	for (ssize_t i = 0; i < count; i++)
		take_immediate(lane, iface, &entries[i]);
	if (count < 0)
		take_failure(lane, iface, (int)count);
}

static ALWAYS_INLINE bool read_write_endpoint(struct lane *lane, struct iface *iface)
{
	struct fi_cq_data_entry entries[COMPLETIONS_PER_READ];

	if (iface->write_endpoint.state != WRITE_ENDPOINT_OPEN)
		return false;

	ssize_t count = queue_read(&iface->write_endpoint.queue, entries, COMPLETIONS_PER_READ);

	if (likely(count == QUEUE_EMPTY) || !count)
		return false;
	take_entries(lane, iface, entries, count);
	return true;
}

static NEVER_INLINE void review_write_endpoint(struct lane *lane, struct iface *iface)
{
	struct write_endpoint *inbound = &iface->write_endpoint;
	enum write_endpoint_state state = inbound->state;

	if (iface->failure.cause) {
		/* No flush could follow a write here, so senders must take another rail. */
		if (state == WRITE_ENDPOINT_OPEN)
			fence(lane, iface, "it has failed", "");
	} else if (state == WRITE_ENDPOINT_RENEWED) {
		write_endpoint_adopt(inbound);
		iface_open_loopback(iface); /* Without it, other NICs copy eager messages. */
		control_rx_post_all(lane, iface);
	} else if (state == WRITE_ENDPOINT_CLOSED && lane->now > inbound->since + REOPEN_INTERVAL) {
		write_endpoint_renew(inbound, lane->now);
	}
}

bool fence_poll(struct lane *lane)
{
	bool found = false;

	for (struct iface *iface = lane->ifaces; iface != lane->ifaces_end; iface++) {
		if (unlikely(iface->write_endpoint.state != WRITE_ENDPOINT_OPEN ||
			     iface->failure.cause))
			review_write_endpoint(lane, iface);
		found |= read_write_endpoint(lane, iface);
	}
	return found;
}

/* NULL if that buffer has been filled. */
static struct request *waiting_buffer(const struct receiver *receiver, uint64_t number)
{
	return receiver->posted - number <= WIRE_RING ? receiver->ring[number % WIRE_RING] : NULL;
}

void fence_receive_written(struct connection *connection, const void *message, size_t length)
{
	const struct wire_written *written = message;
	struct lane *lane = connection->lane;

	if (connection->is_sender || length != sizeof(*written) ||
	    written->number >= receiver_of(connection)->posted ||
	    written->header.count >> lane->iface_count) {
		connection_fail_violation(connection, "a malformed notice of arrival");
		return;
	}

	struct request *part = waiting_buffer(receiver_of(connection), written->number);

	if (part)
		write_finish_plain(part, written->size, written->header.count);
	fence_confirm(connection);
}

bool fence_has_stripe(const struct connection *connection, const struct wire_stripe *stripe)
{
	const struct request *part = waiting_buffer(receiver_of(connection), stripe->number);

	return !part || part->seen_stripes >> stripe->index & 1;
}

static enum reply look_up_stripe(struct connection *connection, const struct wire_stripe *stripe)
{
	struct lane *lane = connection->lane;
	struct iface *iface = &lane->ifaces[stripe->rail];
	struct write_endpoint *inbound = &iface->write_endpoint;

	/* Other senders may keep the queue from emptying, so read only as much as it can hold. */
	for (uint32_t read = 0;
	     read <= inbound->queue_size && !connection->ops->has_stripe(connection, stripe) &&
	     stripe->endpoint_name == inbound->name && read_write_endpoint(lane, iface);)
		read += COMPLETIONS_PER_READ;
	if (connection->ops->has_stripe(connection, stripe))
		return REPLY_ARRIVED;
	if (stripe->endpoint_name != inbound->name)
		return REPLY_LOST;
	if (inbound->state == WRITE_ENDPOINT_OPEN)
		fence(lane, iface, "one is missing from ", connection->peer->name);

	enum write_endpoint_state state = inbound->state;

	if (state == WRITE_ENDPOINT_CLOSING)
		return clock_ns() - inbound->since > FENCE_TIMEOUT ? REPLY_UNSAFE : REPLY_NONE;
	return state == WRITE_ENDPOINT_UNSAFE ? REPLY_UNSAFE : REPLY_LOST;
}

enum reply fence_find_fate(struct connection *connection, const struct wire_stripe *stripe)
{
	enum reply reply = look_up_stripe(connection, stripe);

	if (reply == REPLY_UNSAFE)
		connection_fail(
			connection,
			(struct failure){ .cause = CAUSE_FENCE_FAILED,
					  .rail = connection->lane->ifaces[stripe->rail].rail });
	return reply;
}

static bool is_well_formed(const struct connection *connection, const struct wire_query *query,
			   size_t length)
{
	unsigned int count = query->header.count;

	if (connection->is_sender || count > WIRE_MAX_QUERIED || length != wire_query_length(count))
		return false;
	for (const struct wire_stripe *stripe = query->stripes; count; count--, stripe++)
		if ((!connection->lane->rma && stripe->number >= receiver_of(connection)->posted) ||
		    stripe->index >= MAX_RAILS || stripe->rail >= connection->lane->iface_count)
			return false;
	return true;
}

/* Without a tx buffer no reply goes, and the sender asks again. */
static void answer(struct connection *connection, const struct wire_stripe *stripes,
		   unsigned int count)
{
	struct lane *lane = connection->lane;
	struct operation *tx = count ? control_tx_take(connection, WIRE_REPLY) : NULL;

	if (!tx)
		return;

	struct wire_query *reply = (struct wire_query *)tx->body;
	char *address = tx->body + wire_query_length(count);

	reply->header.count = (uint8_t)count;
	memcpy(reply->stripes, stripes, count * sizeof(*stripes));
	for (const struct iface *iface = lane->ifaces; iface != lane->ifaces_end; iface++) {
		memset(address, 0, lane->address_size);
		if (iface->write_endpoint.state == WRITE_ENDPOINT_OPEN)
			memcpy(address, iface->write_endpoint.address, lane->address_size);
		address += lane->address_size;
	}
	control_tx_send(lane, tx, (size_t)(address - tx->body));
}

void fence_receive_query(struct connection *connection, const void *message, size_t length)
{
	const struct wire_query *query = message;
	struct lane *lane = connection->lane;
	struct wire_stripe answered[WIRE_MAX_QUERIED];
	unsigned int count = 0;

	if (!is_well_formed(connection, query, length)) {
		connection_fail_violation(connection, "a malformed query");
		return;
	}
	paths_suspect(lane, connection->peer); /* The answer needs a path that works. */
	for (unsigned int i = 0; i < query->header.count && !connection->has_failed; i++) {
		enum reply reply = fence_find_fate(connection, &query->stripes[i]);

		answered[count] = query->stripes[i];
		answered[count].reply = reply;
		count += reply == REPLY_ARRIVED || reply == REPLY_LOST;
	}
	if (!connection->has_failed)
		answer(connection, answered, count);
}
