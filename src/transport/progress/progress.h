/* Polling a lane: reading its completion queues, and doing the work that was deferred. */
#ifndef WEFT_TRANSPORT_PROGRESS_PROGRESS_H
#define WEFT_TRANSPORT_PROGRESS_PROGRESS_H

#include "transport/lane/lane.h"

/* Reads each queue once, and tries again what waits. True if anything moved. */
bool lane_poll(struct lane *lane);

/* These two are the parts of lane_poll_inline that are not inline. */
bool lane_finish_poll(struct lane *lane, struct iface *iface, struct fi_cq_data_entry *entries,
		      ssize_t count);
bool lane_do_deferred(struct lane *lane, bool was_nonempty);

/* lane_poll for a lane that is known to be open. Most polls find nothing, and that part is here. */
static ALWAYS_INLINE bool lane_poll_inline(struct lane *lane)
{
	struct fi_cq_data_entry entries[COMPLETIONS_PER_READ];
	struct iface *iface = lane->ifaces;

	do {
		ssize_t count = queue_read(&iface->queue, entries, COMPLETIONS_PER_READ);

		if (unlikely(count != QUEUE_EMPTY))
			return lane_finish_poll(lane, iface, entries, count);
	} while (++iface != lane->ifaces_end);
	return unlikely(++lane->polls >= lane->deferred_due) && lane_do_deferred(lane, false);
}

/* How many requests NCCL has yet to see done. */
uint32_t lane_open_requests(const struct lane *lane);

/* Whether control messages have yet to leave. */
bool lane_has_pending_control(const struct lane *lane);

/* The same, ignoring keepalives and messages whose copy has gone on another path. */
bool lane_has_unsent_control(const struct lane *lane);

#endif
