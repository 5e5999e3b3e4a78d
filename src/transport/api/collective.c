#include "transport/api/collective.h"

#include <string.h>

#include "base/log.h"
#include "transport/api/wait.h"
#include "transport/conn/handshake_tx.h"
#include "transport/rma/link.h"
#include "transport/rma/target.h"

/* Many times what an idle peer's progress thread sleeps. */
#define TEARDOWN_TIMEOUT (2 * SECOND)
#define IMPATIENT_TIMEOUT (20 * MILLISECOND)

uint64_t group_deadline(struct group *group)
{
	return clock_ns() +
	       (owner_of_group(group)->is_impatient ? IMPATIENT_TIMEOUT : TEARDOWN_TIMEOUT);
}

bool group_is_aborted(struct group *group)
{
	const volatile uint32_t *aborted = owner_of_group(group)->aborted;

	return aborted && __atomic_load_n(aborted, __ATOMIC_RELAXED);
}

bool collective_wait(struct group *group, bool (*is_ready)(struct link *link))
{
	uint64_t limit = group->lane->device->settings->peer_timeout * SECOND;
	uint64_t waited = 0, before = clock_ns();

	for (uint32_t rank = 0; rank < group->ranks && !group->failure.cause;) {
		struct link *link = group->links[rank];

		if (is_ready(link)) {
			rank++;
		} else if (link->connection.is_ending) {
			group_fail(group, link, link->connection.errors.failure);
		} else if (group_is_aborted(group)) {
			group_fail(group, NULL, (struct failure){ .cause = CAUSE_ABORTED });
		} else if (limit && waited >= limit) {
			group_fail(group, link, (struct failure){ .cause = CAUSE_ABSENT });
		} else {
			wait_a_little(group->lane, UINT64_MAX);

			/* Time for which this process was stopped does not count. */
			uint64_t now = clock_ns();

			waited += MIN(now - before, SECOND);
			before = now;
		}
	}
	return !group->failure.cause;
}

static void announce(struct group *group, enum status status, const struct window *window)
{
	struct wire_window *announcement = &group->announcement;

	*announcement = (struct wire_window){ .header.count = (uint8_t)status,
					      .number = announcement->number + 1 };
	if (window) {
		const struct window_part *own = &window->parts[group->loopback->rank];

		announcement->address = own->address;
		announcement->size = own->size;
		memcpy(announcement->keys, own->keys, sizeof(own->keys));
	}
	for (uint32_t rank = 0; rank < group->ranks; rank++) {
		struct connection *connection = &group->links[rank]->connection;

		if (connection->is_ending)
			continue;
		connection_expect(connection);
		handshake_send(connection, WIRE_WINDOW);
	}
}

/* The next announcement must not replace this one before it has been written. */
static bool has_exchanged(struct link *link)
{
	return link_has_announced(link) && (link->connection.is_ending ||
					    !handshake_is_pending(&link->connection, WIRE_WINDOW));
}

static enum status collect(struct group *group, struct window *window)
{
	for (uint32_t rank = 0; rank < group->ranks; rank++) {
		const struct link *link = group->links[rank];
		const struct wire_window *announced = &link->announced[window->number % 2];
		struct window_part *part = &window->parts[rank];

		if (announced->header.count) {
			log_warn("cannot register a window, since %s, rank %u of a group of %u, "
				 "could "
				 "not register its part. Look at its log.",
				 link->connection.peer->name, rank, group->ranks);
			return STATUS_REMOTE;
		}
		part->address = announced->address;
		part->size = announced->size;
		memcpy(part->keys, announced->keys, sizeof(part->keys));
	}
	window->is_complete = true;
	/* A faster rank's get may have waited for its keys. */
	for (uint32_t rank = 0; group->is_connected && rank < group->ranks; rank++)
		target_resume(group->links[rank]);
	return STATUS_OK;
}

/* A faster rank may signal as soon as it has heard from this one, so the window is listed first. */
enum status collective_exchange(struct group *group, enum status status, struct window *window)
{
	if (window) {
		window->number = group->announcement.number + 1;
		hash_insert(&group->windows, &window->node, window->number);
	}
	announce(group, status, window);
	group->is_registering = true;

	bool has_all = collective_wait(group, has_exchanged);

	group->is_registering = false;
	if (!has_all)
		return group_report(group, "");
	return window ? collect(group, window) : status;
}
