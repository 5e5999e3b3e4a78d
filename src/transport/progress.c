#include "transport/progress.h"

#include "transport/inbox.h"
#include "transport/packet.h"
#include "transport/tagged.h"
#include "transport/transfer.h"
#include "transport/unclaimed.h"
#include "transport/write.h"

enum { COMPLETIONS_PER_READ = 32, RETRIES_PER_POLL = 16, POLLS_PER_EVENT_CHECK = 256 };

static NEVER_INLINE void complete_other(struct lane *lane, struct operation *operation,
					size_t length)
{
	switch (operation->kind) {
	case OPERATION_PACKET:
		packet_complete(lane, operation);
		break;
	case OPERATION_INBOX:
		inbox_deliver(lane, operation, length);
		break;
	case OPERATION_TAGGED_RECEIVE:
		tagged_complete_receive(lane, operation, length, false);
		break;
	case OPERATION_SPARE_RECEIVE:
		inbox_post(lane, operation);
		break;
	default:
		break;
	}
}

static ALWAYS_INLINE void complete(struct lane *lane, uint8_t rail_bit,
				   const struct fi_cq_data_entry *entry)
{
	struct operation *operation = entry->op_context;

	if (completion_is_immediate(entry)) {
		/* Before the write returns its credit, so that the next one finds a receive. */
		if (unlikely(operation) && lane->provider->is_bare)
			inbox_post(lane, operation);
		write_receive_immediate(lane, rail_bit, entry->data, entry->len);
	} else if (likely(operation && operation->kind == OPERATION_TRANSFER)) {
		transfer_complete(lane, operation);
	} else if (operation) {
		complete_other(lane, operation, entry->len);
	}
}

static void fail(struct lane *lane, struct port *port, const struct failed_operation *failed)
{
	struct operation *operation = failed->context;
	enum operation_kind kind = operation ? operation->kind : OPERATION_FREE;

	if (fabric_error_is_fatal(lane->provider, failed->error))
		lane_fail(lane, failure_of_fabric("an operation", port->rail, failed->error));

	if (kind == OPERATION_TAGGED_RECEIVE && failed->is_truncation)
		tagged_complete_receive(lane, operation, operation->length, true);
	else if (kind == OPERATION_TRANSFER || kind == OPERATION_TAGGED_RECEIVE)
		transfer_fail(
			lane, operation,
			failure_of_fabric(transfer_name(operation), port->rail, failed->error));
	else if (kind == OPERATION_PACKET)
		packet_fail(lane, operation, failed->error);
	else if (kind == OPERATION_FREE)
		unclaimed_note(lane, port, failed->error);
	else if (!lane->failure.cause) /* Whoever sent to this receive has an error of its own. */
		inbox_post(lane, operation);
}

/* Returns whether there was a failure to read. */
static bool read_failure(struct lane *lane, struct port *port, int result)
{
	struct failed_operation failed;

	if (result == QUEUE_HAS_FAILURE)
		result = queue_read_failure(&port->queue, &failed);
	else if (!result)
		return false;
	if (!result)
		fail(lane, port, &failed);
	else if (result != QUEUE_EMPTY)
		lane_fail(lane, failure_of_fabric("reading completions", port->rail,
						  (struct fabric_error){ .code = result }));
	return !result;
}

/* Acts on what a read of a queue returned. True unless that turns out to be nothing. */
static NEVER_INLINE bool act(struct lane *lane, struct port *port,
			     const struct fi_cq_data_entry *entry, int count)
{
	uint8_t rail_bit = (uint8_t)(1u << port->self.rail);

	if (unlikely(count <= 0))
		return read_failure(lane, port, count);
	for (const struct fi_cq_data_entry *end = entry + count; entry != end; entry++)
		complete(lane, rail_bit, entry);
	return true;
}

/* What still cannot go is put last, so everything gets its turn. */
static bool retry_operations(struct lane *lane)
{
	const struct list *last = lane->retries.previous, *node = NULL;
	bool progressed = false;

	for (int i = 0; i < RETRIES_PER_POLL && node != last && !list_is_empty(&lane->retries);
	     i++) {
		node = list_pop(&lane->retries);

		struct operation *operation = owner_of(node, struct operation, link);

		progressed |= operation->kind == OPERATION_PACKET ? packet_retry(lane, operation)
								  : inbox_post(lane, operation);
	}
	return progressed;
}

/* One that stalls again goes behind the marker, and waits for the next poll. */
static bool resume_connections(struct lane *lane)
{
	struct list end_of_turn;
	bool progressed = false;

	list_append(&lane->stalled, &end_of_turn);
	for (int stuck = 0; stuck < RETRIES_PER_POLL && lane->stalled.next != &end_of_turn;) {
		struct list *node = list_pop(&lane->stalled);

		progressed |= connection_resume(owner_of(node, struct connection, in_stalled));
		stuck += lane->stalled.previous == node;
	}
	list_remove(&end_of_turn);
	return progressed;
}

bool lane_poll(struct lane *lane)
{
	struct fi_cq_data_entry entries[COMPLETIONS_PER_READ];
	struct port *port = lane->ports;
	bool found = false;

	if (unlikely(lane->closed))
		return false;
	do {
		int count = queue_read(&port->queue, entries, COMPLETIONS_PER_READ);

		if (count != QUEUE_EMPTY)
			found |= act(lane, port, entries, count);
	} while (++port != lane->ports_end);
	lane->fruitful_polls += found;
	if (unlikely(++lane->polls % POLLS_PER_EVENT_CHECK == 0))
		unclaimed_check(lane);
	if (unlikely(!list_is_empty(&lane->retries)))
		found |= retry_operations(lane);
	if (unlikely(!list_is_empty(&lane->stalled)))
		found |= resume_connections(lane);
	return found;
}

bool lane_owes_messages(const struct lane *lane)
{
	for (int i = 0; i < lane->port_count; i++)
		if (lane->ports[i].packets.used)
			return true;
	return !list_is_empty(&lane->stalled);
}
