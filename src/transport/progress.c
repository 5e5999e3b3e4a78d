#include "transport/progress.h"

#include "transport/arrivals.h"
#include "transport/flight.h"
#include "transport/flush.h"
#include "transport/inbox.h"
#include "transport/packet.h"
#include "transport/tagged.h"
#include "transport/transfer.h"
#include "transport/unclaimed.h"
#include "transport/watch.h"
#include "transport/write.h"

enum { RETRIES_PER_POLL = 16, POLLS_PER_LOOK = 256 };

static ALWAYS_INLINE void complete_other(struct lane *lane, struct operation *operation,
					 size_t length)
{
	if (operation->kind == OPERATION_INBOX)
		inbox_deliver(lane, operation, length);
	else if (operation->kind == OPERATION_PACKET)
		packet_complete(lane, operation);
	else if (operation->kind == OPERATION_TAGGED_RECEIVE)
		tagged_complete_receive(lane, operation, length, false);
	else if (operation->kind == OPERATION_SPARE_RECEIVE)
		inbox_post(lane, operation);
	else if (operation->kind == OPERATION_STRIPE)
		flight_end_write(lane, operation, NULL);
}

static ALWAYS_INLINE void complete(struct lane *lane, struct port *port,
				   const struct fi_cq_data_entry *entry)
{
	struct operation *operation = entry->op_context;

	if (completion_is_immediate(entry)) {
		/* Before the write returns its credit, so that the next one finds a receive. */
		if (unlikely(operation) && lane->provider->is_bare)
			inbox_post(lane, operation);
		write_receive_immediate(lane, port, entry->data, entry->len);
	} else if (likely(operation && operation->kind == OPERATION_TRANSFER)) {
		route_note_post(operation->route);
		transfer_complete(lane, operation);
	} else if (operation) {
		complete_other(lane, operation, entry->len);
	}
}

/* The peer whose every connection the failure of this operation leaves stuck, or NULL. */
static struct peer *find_stuck_peer(const struct lane *lane, const struct operation *operation,
				    struct fabric_error error)
{
	if (!operation || !lane->provider->orders_sends ||
	    !fabric_error_is_timeout(lane->provider, error))
		return NULL;

	bool is_send = operation->kind == OPERATION_PACKET
			       ? !packet_is_write(operation)
			       : operation->kind == OPERATION_TRANSFER && !lane->writes;

	return is_send ? operation->route->peer : NULL;
}

static void fail(struct lane *lane, struct port *port, const struct failed_operation *failed)
{
	struct operation *operation = failed->context;
	enum operation_kind kind = operation ? operation->kind : OPERATION_FREE;
	struct peer *stuck = find_stuck_peer(lane, operation, failed->error);

	if (fabric_error_is_not_ready(lane->provider, failed->error))
		port->counts.retries++;
	else
		port->counts.errors++;
	if (fabric_error_is_fatal(lane->provider, failed->error))
		lane_fail_port(lane, port,
			       failure_of_fabric("an operation", port->rail, failed->error));

	if (kind == OPERATION_TAGGED_RECEIVE && failed->is_truncation)
		tagged_complete_receive(lane, operation, operation->length, true);
	else if (kind == OPERATION_TRANSFER && flush_survives(lane, operation, failed->error))
		flush_take_error(lane, operation);
	else if (kind == OPERATION_TRANSFER || kind == OPERATION_TAGGED_RECEIVE)
		transfer_fail(lane, operation, transfer_failure(operation, failed->error));
	else if (kind == OPERATION_PACKET)
		packet_fail(lane, operation, failed->error);
	else if (kind == OPERATION_STRIPE)
		flight_end_write(lane, operation, &failed->error);
	else if (kind == OPERATION_FREE)
		unclaimed_note(lane, port, failed->error);
	else if (!lane->failure.cause && !port->failure.cause)
		inbox_post(lane, operation); /* Whoever sent to it has an error of its own. */
	else
		inbox_drop(operation);

	if (stuck) {
		peer_lose(stuck, failure_of_fabric("a send", port->rail, failed->error));
		stuck->is_stuck = lane->retired = true;
	}
}

/* Returns whether there was a failure to read. */
static NEVER_INLINE bool read_failure(struct lane *lane, struct port *port, int result)
{
	struct failed_operation failed;

	if (result == QUEUE_HAS_FAILURE)
		result = queue_read_failure(&port->queue, &failed);
	else if (!result)
		return false;
	if (!result)
		fail(lane, port, &failed);
	else if (result !=
		 QUEUE_EMPTY) /* Failover cannot bring back the messages that are in it. */
		lane_fail(lane, failure_of_fabric("reading completions", port->rail,
						  (struct fabric_error){ .code = result }));
	return !result;
}

/* What still cannot go is put last, so everything gets its turn. */
static NEVER_INLINE bool retry_operations(struct lane *lane)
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

/* One that stalls again is put last, and waits for the next poll. */
static NEVER_INLINE bool resume_connections(struct lane *lane)
{
	const struct list *last = lane->stalled.previous;
	bool progressed = false, was_last = false;

	for (int stuck = 0; stuck < RETRIES_PER_POLL && !was_last;) {
		struct list *node = list_pop(&lane->stalled);

		was_last = node == last;
		progressed |= connection_resume(owner_of(node, struct connection, in_stalled));
		stuck += lane->stalled.previous == node;
	}
	return progressed;
}

bool lane_do_chores(struct lane *lane, bool was_fruitful)
{
	/* Here, the targets' queues cost a lane without failover nothing. */
	bool progressed = lane->fails_over && arrivals_poll(lane);

	lane->fruitful_polls += progressed && !was_fruitful;
	if (lane->polls % POLLS_PER_LOOK == 0) {
		unclaimed_check(lane);
		watch_lane(lane);
	}
	if (!list_is_empty(&lane->retries))
		progressed |= retry_operations(lane);
	if (!list_is_empty(&lane->stalled))
		progressed |= resume_connections(lane);
	if (list_is_empty(&lane->retries) && list_is_empty(&lane->stalled) && !lane->fails_over)
		lane->chores_due = ROUND_UP(lane->polls + 1, POLLS_PER_LOOK);
	return progressed;
}

bool lane_finish_poll(struct lane *lane, struct port *port, struct fi_cq_data_entry *entries,
		      ssize_t count)
{
	bool found = false;

	for (;;) {
		if (likely(count > 0)) {
			found = true;
			for (const struct fi_cq_data_entry *entry = entries; count;
			     count--, entry++)
				complete(lane, port, entry);
		} else if (unlikely(count != QUEUE_EMPTY)) {
			found |= read_failure(lane, port, (int)count);
		}
		if (++port == lane->ports_end)
			break;
		count = queue_read(&port->queue, entries, COMPLETIONS_PER_READ);
	}
	lane->fruitful_polls += found;
	return (unlikely(++lane->polls >= lane->chores_due) && lane_do_chores(lane, found)) ||
	       found;
}

bool lane_poll(struct lane *lane)
{
	return !lane->closed && lane_poll_inline(lane);
}

bool lane_owes_messages(const struct lane *lane)
{
	for (int i = 0; i < lane->port_count; i++)
		if (lane->ports[i].packets.used)
			return true;
	return !list_is_empty(&lane->stalled);
}

bool lane_has_last_words(const struct lane *lane)
{
	/* Closing waits for those too, so they get their time. */
	if (lane->provider->close_waits_for_sends)
		return lane_owes_messages(lane);
	for (const struct port *port = lane->ports; port != lane->ports_end; port++)
		for (uint32_t i = 0; port->packets.used && i < port->packets.touched; i++)
			if (packet_is_owed(pool_entry(&port->packets, i)))
				return true;
	return !list_is_empty(&lane->stalled);
}
