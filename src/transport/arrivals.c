#include "transport/arrivals.h"

#include <string.h>

#include "base/log.h"
#include "transport/inbox.h"
#include "transport/packet.h"
#include "transport/paths.h"
#include "transport/progress.h"
#include "transport/write.h"

#define FENCE_PATIENCE (3 * SECOND)
#define REOPEN_INTERVAL (2 * SECOND)

/* It leaves at the end of this poll, for all that the poll has filled. */
static void confirm(struct connection *connection)
{
	if (connection->is_troubled)
		return;
	connection->owed |= 1u << WIRE_DONE;
	connection_stall(connection);
}

size_t arrivals_write_done(const struct connection *connection, struct wire_done *done)
{
	const struct receiver *receiver = &connection->receiver;
	uint64_t missing = receiver->posted - receiver->arrived, waiting = 0;

	for (unsigned int back = 1; missing && back <= WIRE_WINDOW; back++) {
		unsigned int place = (receiver->posted - back) % WIRE_WINDOW;

		if (receiver->window[place]) {
			waiting |= UINT64_C(1) << place;
			missing--;
		}
	}
	done->posted = receiver->posted;
	done->waiting = waiting;
	return sizeof(*done);
}

static void take_immediate(struct lane *lane, struct port *port,
			   const struct fi_cq_data_entry *entry)
{
	struct request *part = request_of_cookie(lane, immediate_unpack(entry->data).cookie);

	if (entry->op_context)
		inbox_post(lane, entry->op_context);
	if (!completion_is_immediate(entry) || !part)
		return;
	write_receive_immediate(lane, port, entry->data, entry->len);
	if (part->state == REQUEST_DONE)
		confirm(part->connection);
}

/* The receives that it has posted go with it. */
static void fence(struct lane *lane, struct port *port, const char *why, const char *whose)
{
	list_for_each_safe(node, &lane->retries)
		if (owner_of(node, struct operation, link)->route == &port->inbound_data)
			list_remove(node);
	pool_init(&port->spare_receives, port->spare_receives.memory,
		  port->spare_receives.entry_size, port->spare_receives.capacity);
	port->counts.fences++;
	log_note("fencing the writes that come in on %s, since %s%s.", port->rail->name, why,
		 whose);
	target_renew(&port->target, clock_ns());
}

/* Whoever wrote has an error of its own. A target that is beyond use is replaced. */
static void take_failure(struct lane *lane, struct port *port, int result)
{
	struct failed_operation failed = { 0 };

	if (result == QUEUE_HAS_FAILURE)
		result = queue_read_failure(&port->target.queue, &failed);
	if (result == QUEUE_EMPTY)
		return;
	port->counts.errors++;
	if (result || fabric_error_is_fatal(lane->provider, failed.error))
		fence(lane, port, "their queue has failed", "");
	else if (failed.context)
		inbox_post(lane, failed.context);
}

static bool read_target(struct lane *lane, struct port *port)
{
	struct fi_cq_data_entry entries[COMPLETIONS_PER_READ];

	if (port->target.state != TARGET_OPEN)
		return false;

	ssize_t count = queue_read(&port->target.queue, entries, COMPLETIONS_PER_READ);

	for (ssize_t i = 0; i < count; i++)
		take_immediate(lane, port, &entries[i]);
	if (count < 0 && count != QUEUE_EMPTY)
		take_failure(lane, port, (int)count);
	return count && count != QUEUE_EMPTY;
}

static void tend_target(struct lane *lane, struct port *port)
{
	struct target *target = &port->target;
	enum target_state state = target->state;

	if (port->failure.cause) {
		/* No flush could follow a write here, so senders must take another rail. */
		if (state == TARGET_OPEN)
			fence(lane, port, "it has failed", "");
	} else if (state == TARGET_RENEWED) {
		target_adopt(target);
		inbox_post_all(lane, port);
	} else if (state == TARGET_CLOSED && lane->now > target->since + REOPEN_INTERVAL) {
		target_renew(target, lane->now);
	}
}

bool arrivals_poll(struct lane *lane)
{
	bool found = false;

	for (struct port *port = lane->ports; port != lane->ports_end; port++) {
		tend_target(lane, port);
		found |= read_target(lane, port);
	}
	return found;
}

/* NULL if that buffer has been filled. */
static struct request *waiting_buffer(const struct receiver *receiver, uint64_t number)
{
	return receiver->posted - number <= WIRE_WINDOW ? receiver->window[number % WIRE_WINDOW]
							: NULL;
}

void arrivals_receive_written(struct connection *connection, const void *message, size_t length)
{
	const struct wire_written *written = message;
	struct lane *lane = connection->lane;

	if (connection->is_sender || length != sizeof(*written) ||
	    written->number >= connection->receiver.posted ||
	    written->header.count >> lane->port_count) {
		connection_fail_violation(connection, "a malformed notice of arrival");
		return;
	}

	struct request *part = waiting_buffer(&connection->receiver, written->number);

	if (part)
		write_take_notice(part, written->size, written->header.count);
	confirm(connection);
}

static bool has_surfaced(const struct connection *connection, const struct wire_stripe *stripe)
{
	const struct request *part = waiting_buffer(&connection->receiver, stripe->number);

	return !part || part->seen_stripes >> stripe->index & 1;
}

static enum verdict judge(struct connection *connection, const struct wire_stripe *stripe)
{
	struct lane *lane = connection->lane;
	struct port *port = &lane->ports[stripe->rail];
	struct target *target = &port->target;

	/* Others may keep the queue from emptying, but not from showing what is in it now. */
	for (uint32_t read = 0; read <= target->queue_size && !has_surfaced(connection, stripe) &&
				stripe->target == target->name && read_target(lane, port);)
		read += COMPLETIONS_PER_READ;
	if (has_surfaced(connection, stripe))
		return VERDICT_HAVE;
	if (stripe->target != target->name)
		return VERDICT_LACK;
	if (target->state == TARGET_OPEN)
		fence(lane, port, "one is missing from ", connection->peer->name);

	enum target_state state = target->state;

	if (state == TARGET_CLOSING)
		return clock_ns() - target->since > FENCE_PATIENCE ? VERDICT_UNSAFE : VERDICT_NONE;
	return state == TARGET_UNSAFE ? VERDICT_UNSAFE : VERDICT_LACK;
}

static bool is_well_formed(const struct connection *connection, const struct wire_query *query,
			   size_t length)
{
	unsigned int count = query->header.count;

	if (connection->is_sender || count > WIRE_MAX_DOUBTS || length != wire_query_length(count))
		return false;
	for (const struct wire_stripe *stripe = query->stripes; count; count--, stripe++)
		if (stripe->number >= connection->receiver.posted || stripe->index >= MAX_RAILS ||
		    stripe->rail >= connection->lane->port_count)
			return false;
	return true;
}

/* If there is no packet, the sender asks again. */
static void answer(struct connection *connection, const struct wire_stripe *stripes,
		   unsigned int count)
{
	struct lane *lane = connection->lane;
	struct operation *packet = count ? packet_take(connection, WIRE_VERDICT) : NULL;

	if (!packet)
		return;

	struct wire_query *verdict = (struct wire_query *)packet->body;
	char *address = packet->body + wire_query_length(count);

	verdict->header.count = (uint8_t)count;
	memcpy(verdict->stripes, stripes, count * sizeof(*stripes));
	for (const struct port *port = lane->ports; port != lane->ports_end; port++) {
		memset(address, 0, lane->address_size);
		if (port->target.state == TARGET_OPEN)
			memcpy(address, port->target.address, lane->address_size);
		address += lane->address_size;
	}
	packet_send(lane, packet, (size_t)(address - packet->body));
}

void arrivals_receive_query(struct connection *connection, const void *message, size_t length)
{
	const struct wire_query *query = message;
	struct lane *lane = connection->lane;
	struct wire_stripe judged[WIRE_MAX_DOUBTS];
	unsigned int count = 0;

	if (!is_well_formed(connection, query, length)) {
		connection_fail_violation(connection, "a malformed query");
		return;
	}
	paths_suspect(lane, connection->peer); /* The answer needs a path that works. */
	for (unsigned int i = 0; i < query->header.count && !connection->has_failed; i++) {
		enum verdict verdict = judge(connection, &query->stripes[i]);

		if (verdict == VERDICT_UNSAFE)
			connection_fail(connection,
					(struct failure){
						.cause = CAUSE_FENCE_FAILED,
						.rail = lane->ports[query->stripes[i].rail].rail });
		judged[count] = query->stripes[i];
		judged[count].verdict = verdict;
		count += verdict == VERDICT_HAVE || verdict == VERDICT_LACK;
	}
	if (!connection->has_failed)
		answer(connection, judged, count);
}
