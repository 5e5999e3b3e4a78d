#include "transport/progress.h"

#include "transport/inbox.h"
#include "transport/packet.h"
#include "transport/tagged.h"
#include "transport/transfer.h"
#include "transport/unclaimed.h"
#include "transport/write.h"

enum { COMPLETIONS_PER_READ = 32, RETRIES_PER_POLL = 16, POLLS_PER_EVENT_CHECK = 256 };

static void complete(struct lane *lane, unsigned int rail, const struct fi_cq_data_entry *entry)
{
	struct operation *operation = entry->op_context;

	if (completion_is_immediate(entry)) {
		/* Before the write returns its credit, so that the next one finds a receive. */
		if (operation && lane->provider->is_bare)
			inbox_post(lane, operation);
		write_receive_immediate(lane, rail, entry->data, entry->len);
		return;
	}
	switch (operation ? operation->kind : OPERATION_FREE) {
	case OPERATION_TRANSFER:
		transfer_complete(lane, operation);
		break;
	case OPERATION_PACKET:
		packet_complete(lane, operation);
		break;
	case OPERATION_INBOX:
		inbox_deliver(lane, operation, entry->len);
		break;
	case OPERATION_TAGGED_RECEIVE:
		tagged_complete_receive(lane, operation, entry->len, false);
		break;
	case OPERATION_SPARE_RECEIVE:
		inbox_post(lane, operation);
		break;
	default:
		break;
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

static bool poll_port(struct lane *lane, unsigned int rail)
{
	struct fi_cq_data_entry entries[COMPLETIONS_PER_READ];
	struct port *port = &lane->ports[rail];
	int count = queue_read(&port->queue, entries, COMPLETIONS_PER_READ);

	if (likely(count == QUEUE_EMPTY))
		return false;
	if (unlikely(count <= 0))
		return read_failure(lane, port, count);
	for (int i = 0; i < count; i++)
		complete(lane, rail, &entries[i]);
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

static bool resume_connections(struct lane *lane)
{
	bool progressed = false, was_last = false;

	for (int i = 0; i < RETRIES_PER_POLL && !was_last && !list_is_empty(&lane->stalled); i++) {
		struct list *node = list_pop(&lane->stalled);

		was_last = list_is_empty(&lane->stalled);
		progressed |= connection_resume(owner_of(node, struct connection, in_stalled));
	}
	return progressed;
}

bool lane_poll(struct lane *lane)
{
	bool found = false;

	if (unlikely(lane->closed))
		return false;
	for (unsigned int rail = 0; rail < (unsigned int)lane->port_count; rail++)
		found |= poll_port(lane, rail);
	lane->polled = true;
	lane->quiet_polls += !found;
	if (unlikely(!list_is_empty(&lane->retries)))
		found |= retry_operations(lane);
	if (unlikely(!list_is_empty(&lane->stalled)))
		found |= resume_connections(lane);
	if (unlikely(++lane->polls % POLLS_PER_EVENT_CHECK == 0))
		unclaimed_check(lane);
	return found;
}

bool lane_owes_messages(const struct lane *lane)
{
	for (int i = 0; i < lane->port_count; i++)
		if (lane->ports[i].packets.used)
			return true;
	return !list_is_empty(&lane->stalled);
}
