#ifndef WEFT_TRANSPORT_PROGRESS_H
#define WEFT_TRANSPORT_PROGRESS_H

#include "transport/lane.h"

enum { COMPLETIONS_PER_READ = 32 };

/* Reads each queue once, and tries again what waits. True if anything moved. */
bool lane_poll(struct lane *lane);

/* The rest of a poll: from the first port that had something, or once all had nothing. */
bool lane_finish_poll(struct lane *lane, struct port *port, struct fi_cq_data_entry *entries,
		      ssize_t count);
bool lane_do_chores(struct lane *lane, bool was_fruitful);

/* lane_poll for a lane that is known to be open. Most polls find nothing, and that part is here. */
static ALWAYS_INLINE bool lane_poll_inline(struct lane *lane)
{
	struct fi_cq_data_entry entries[COMPLETIONS_PER_READ];
	struct port *port = lane->ports;

	do {
		ssize_t count = queue_read(&port->queue, entries, COMPLETIONS_PER_READ);

		if (unlikely(count != QUEUE_EMPTY))
			return lane_finish_poll(lane, port, entries, count);
	} while (++port != lane->ports_end);
	return unlikely(++lane->polls >= lane->chores_due) && lane_do_chores(lane, false);
}

/* Whether control messages have yet to leave. */
bool lane_owes_messages(const struct lane *lane);

/* The same, but for probes and for copies that are stuck on a path that is down. */
bool lane_has_last_words(const struct lane *lane);

#endif
