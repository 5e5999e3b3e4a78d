#include "transport/progress/progress.h"

#include "transport/conn/lifecycle.h"
#include "transport/failover/copy_retry.h"
#include "transport/failover/fence.h"
#include "transport/failover/flush_retry.h"
#include "transport/failover/replay.h"
#include "transport/lane/control_rx.h"
#include "transport/lane/control_tx.h"
#include "transport/p2p/eager_tx.h"
#include "transport/p2p/tagged.h"
#include "transport/p2p/write.h"
#include "transport/progress/async_errors.h"
#include "transport/progress/dispatch.h"
#include "transport/progress/timer.h"
#include "transport/rma/post.h"
#include "transport/rma/target.h"

enum { RETRIES_PER_POLL = 16, POLLS_PER_LOOK = 256 };

static ALWAYS_INLINE void complete_control(struct lane *lane, struct operation *tx)
{
	struct request *request = control_tx_complete(lane, tx);

	if (request) {
		if (request->connection)
			eager_tx_note_delivery(request);
		request->operations--;
		request_settle_inline(lane, request);
	}
}

static ALWAYS_INLINE void complete_other(struct lane *lane, struct operation *operation,
					 size_t length)
{
	if (operation->kind == OPERATION_CONTROL_RX)
		dispatch_control(lane, operation, length);
	else if (operation->kind == OPERATION_CONTROL_TX)
		complete_control(lane, operation);
	else if (operation->kind == OPERATION_TAGGED_RECEIVE)
		tagged_complete_receive(lane, operation, length, false);
	else if (operation->kind == OPERATION_IMMEDIATE_RECEIVE)
		control_rx_post(lane, operation);
	else if (operation->kind == OPERATION_STRIPE)
		replay_complete_write(lane, operation);
	else if (operation->kind == OPERATION_RMA)
		lane->rma->policy->operation_ended(lane->rma, operation, NULL);
}

static ALWAYS_INLINE void complete(struct lane *lane, struct iface *iface,
				   const struct fi_cq_data_entry *entry)
{
	struct operation *operation = entry->op_context;

	if (completion_is_immediate(entry)) {
		/* Before the write returns its credit, so that the next one finds a receive. */
		if (unlikely(operation) && lane->provider->is_efa_direct)
			control_rx_post(lane, operation);
		if (likely(lane->reads_length_from_completion) || !lane->rma)
			write_receive_immediate(lane, iface, entry->data, entry->len);
		else
			target_take_immediate(lane->rma, iface, entry->data, entry->len);
	} else if (likely(operation && operation->kind == OPERATION_TRANSFER)) {
		route_note_post(operation->route);
		transfer_complete(lane, operation);
	} else if (operation && operation->kind == OPERATION_WRITE) {
		transfer_end_write(lane, operation, true);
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

	bool is_send = operation->kind == OPERATION_CONTROL_TX
			       ? !control_tx_is_write(operation)
			       : operation->kind == OPERATION_TRANSFER && !lane->writes;

	return is_send ? operation->route->peer : NULL;
}

static void fail(struct lane *lane, struct iface *iface, const struct failed_operation *failed)
{
	struct operation *operation = failed->context;

	if (operation && operation->kind == OPERATION_WRITE)
		transfer_end_write(lane, operation, false);

	enum operation_kind kind = operation ? operation->kind : OPERATION_FREE;
	struct peer *stuck = find_stuck_peer(lane, operation, failed->error);

	if (fabric_error_is_not_ready(lane->provider, failed->error))
		iface->counts.retries++;
	else
		iface->counts.errors++;
	if (fabric_error_is_fatal(lane->provider, failed->error))
		lane->policy->iface_failed(
			lane, iface, failure_of_fabric("an operation", iface->rail, failed->error));

	if (kind == OPERATION_TAGGED_RECEIVE && failed->is_truncation)
		tagged_complete_receive(lane, operation, operation->length, true);
	else if (kind == OPERATION_TRANSFER && flush_survives(lane, operation, failed->error))
		flush_take_error(lane, operation);
	else if (kind == OPERATION_TRANSFER && copy_survives(lane, operation, failed->error))
		copy_take_error(lane, operation);
	else if (kind == OPERATION_TRANSFER || kind == OPERATION_TAGGED_RECEIVE)
		transfer_fail(lane, operation, transfer_failure(operation, failed->error));
	else if (kind == OPERATION_CONTROL_TX)
		control_tx_fail(lane, operation, failed->error);
	else if (kind == OPERATION_STRIPE)
		replay_fail_write(lane, operation, failed->error);
	else if (kind == OPERATION_RMA)
		lane->rma->policy->operation_ended(lane->rma, operation, &failed->error);
	else if (kind == OPERATION_FREE)
		async_errors_note(lane, iface, failed->error);
	else if (!lane->failure.cause && !iface->failure.cause)
		control_rx_post(lane, operation); /* Whoever sent to it has an error of its own. */
	else
		control_rx_drop(operation);

	if (stuck) {
		lane->events->peer_lost(stuck,
					failure_of_fabric("a send", iface->rail, failed->error));
		stuck->is_stuck = lane->is_draining = true;
	}
}

/* Returns whether there was a failure to read. */
static NEVER_INLINE bool read_failure(struct lane *lane, struct iface *iface, int result)
{
	struct failed_operation failed;

	if (result == QUEUE_HAS_FAILURE)
		result = queue_read_failure(&iface->queue, &failed);
	else if (!result)
		return false;
	/* Not even failover can bring back the messages in a queue that cannot be read. */
	if (!result)
		fail(lane, iface, &failed);
	else if (result != QUEUE_EMPTY)
		lane_fail(lane, failure_of_fabric("reading completions", iface->rail,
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

		progressed |= operation->kind == OPERATION_CONTROL_TX
				      ? control_tx_retry(lane, operation)
				      : control_rx_post(lane, operation);
	}
	return progressed;
}

/* One that stalls again is put last, and waits for the next poll. */
static NEVER_INLINE bool resume_connections(struct lane *lane)
{
	const struct list *last = lane->conn.stalled.previous;
	bool progressed = false, was_last = false;

	for (int stuck = 0; stuck < RETRIES_PER_POLL && !was_last;) {
		struct list *node = list_pop(&lane->conn.stalled);

		was_last = node == last;
		progressed |= connection_resume(owner_of(node, struct connection, in_stalled));
		stuck += lane->conn.stalled.previous == node;
	}
	return progressed;
}

/* With no buffer advertised, only a late write or a fence can have news, and that is not urgent. */
static bool expects_writes(const struct lane *lane)
{
	return lane->credit != lane->max_credit || lane->polls % POLLS_PER_LOOK == 0;
}

bool lane_do_deferred(struct lane *lane, bool was_nonempty)
{
	/* Reading the write endpoints' queues here costs a lane without failover nothing. */
	bool progressed = lane->failover && expects_writes(lane) && fence_poll(lane);

	lane->nonempty_polls += progressed && !was_nonempty;
	if (lane->polls % POLLS_PER_LOOK == 0) {
		async_errors_check(lane);
		timer_tick(lane);
	}
	if (!list_is_empty(&lane->retries))
		progressed |= retry_operations(lane);
	if (!list_is_empty(&lane->conn.stalled))
		progressed |= resume_connections(lane);
	if (list_is_empty(&lane->retries) && list_is_empty(&lane->conn.stalled) && !lane->failover)
		lane->deferred_due = ROUND_UP(lane->polls + 1, POLLS_PER_LOOK);
	return (lane->rma && group_do_deferred(lane->rma)) || progressed;
}

bool lane_finish_poll(struct lane *lane, struct iface *iface, struct fi_cq_data_entry *entries,
		      ssize_t count)
{
	bool found = false;

	for (;;) {
		if (likely(count > 0)) {
			found = true;
			for (const struct fi_cq_data_entry *entry = entries; count;
			     count--, entry++)
				complete(lane, iface, entry);
		} else if (unlikely(count != QUEUE_EMPTY)) {
			found |= read_failure(lane, iface, (int)count);
		}
		if (++iface == lane->ifaces_end)
			break;
		count = queue_read(&iface->queue, entries, COMPLETIONS_PER_READ);
	}
	lane->nonempty_polls += found;
	return (unlikely(++lane->polls >= lane->deferred_due) && lane_do_deferred(lane, found)) ||
	       found;
}

bool lane_poll(struct lane *lane)
{
	return !lane->closed && lane_poll_inline(lane);
}

uint32_t lane_open_requests(const struct lane *lane)
{
	return lane->rma ? lane->rma->open_requests
			 : lane->conn.requests.used - lane->conn.quarantined;
}

bool lane_has_pending_control(const struct lane *lane)
{
	for (int i = 0; i < lane->iface_count; i++)
		if (lane->ifaces[i].tx_buffers.used)
			return true;
	return !list_is_empty(&lane->conn.stalled);
}

bool lane_has_unsent_control(const struct lane *lane)
{
	for (const struct iface *iface = lane->ifaces; iface != lane->ifaces_end; iface++)
		for (uint32_t i = 0; iface->tx_buffers.used && i < iface->tx_buffers.touched; i++)
			if (control_tx_is_undelivered(pool_entry(&iface->tx_buffers, i)))
				return true;
	return !list_is_empty(&lane->conn.stalled);
}
