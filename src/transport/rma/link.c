#include "transport/rma/link.h"

#include <stdlib.h>
#include <string.h>

#include "transport/conn/handshake.h"
#include "transport/conn/handshake_tx.h"
#include "transport/rma/origin.h"

/* More than one, in case a rank is stopped while its successor dies. */
enum { WATCHED_RANKS = 2 };

/* Failover may send each JOIN once on every path. */
enum { MAX_JOINS = WIRE_MAX_RANKS * MAX_RAILS };

void link_init(struct connection *connection)
{
	struct link *link = link_of(connection);

	link->group = connection->lane->rma;
	link->origin.sent = link->origin.acknowledged = WIRE_FIRST_NUMBER;
	link->target.retired = link->target.acknowledged = WIRE_FIRST_NUMBER;
	list_init(&link->origin.requests);
	list_init(&link->origin.gets);
	list_init(&link->target.in_word);
	connection->communicator = &link->group->communicator;
}

void link_release(struct connection *connection)
{
	struct link *link = link_of(connection);

	free(link->origin.defined);
	free(link->target.defined);
	free(link->target.arrivals);
}

/* Keeps the header that the message already has. */
static size_t write_copy(void *body, const void *message, size_t length)
{
	const size_t header = sizeof(struct wire_header);

	memcpy((char *)body + header, (const char *)message + header, length - header);
	return length;
}

static size_t write_close(const struct link *link, struct wire_close *close)
{
	const struct group *group = link->group;

	close->header.count = CLOSE_ESTABLISHED | (group->is_leaving ? 0 : CLOSE_ABORTED);
	close->header.number = (uint16_t)group->culprit;
	close->next_number = link->target.retired;
	return sizeof(*close);
}

size_t link_write_control(const struct connection *connection, enum wire_type type, void *body)
{
	const struct link *link = link_of(connection);
	const struct group *group = link->group;

	switch (type) {
	case WIRE_ACK:
		((struct wire_ack *)body)->retired = link->target.retired;
		return sizeof(struct wire_ack);
	case WIRE_WINDOW:
		((struct wire_header *)body)->count = group->announcement.header.count;
		return write_copy(body, &group->announcement, sizeof(group->announcement));
	case WIRE_WITHDRAW:
		return write_copy(body, &group->withdrawal, sizeof(group->withdrawal));
	case WIRE_WITHDRAWN:
		return write_copy(body, &link->asked, sizeof(link->asked));
	default:
		return write_close(link, body);
	}
}

/* It is only kept, since acting on it adds addresses, which a poll must not do. */
static bool take_join(struct link *link, const void *message, size_t length)
{
	struct group *group = link->group;

	if (link != group->loopback || !greeting_is_well_formed(group->lane, message, length))
		return false;
	if (group->announcement.number || group->join_count == MAX_JOINS)
		return true;

	struct join *join = malloc(sizeof(*join));

	if (!join) {
		group_fail(group, NULL, (struct failure){ .cause = CAUSE_NO_MEMORY });
		return true;
	}
	memcpy(&join->greeting, message, length);
	list_append(&group->joins, &join->in_group);
	group->join_count++;
	return true;
}

static void take_window(struct link *link, const struct wire_window *window)
{
	struct wire_window *kept = &link->announced[window->number % 2];

	if (window->number > link->group->announcement.number + 1)
		link_fail_violation(link, "a window out of turn");
	else if (window->number > kept->number)
		*kept = *window;
}

/* The answer waits until no request to that rank names the window. No new one can. */
static void answer_withdrawal(struct link *link)
{
	const struct window *window = group_find_window(link->group, link->asked.window);

	if (window && link_uses_window(link, window)) {
		connection_stall(&link->connection);
		return;
	}
	link->owes_answer = false;
	link->asked.sent = link->origin.sent;
	handshake_send(&link->connection, WIRE_WITHDRAWN);
}

static void take_withdraw(struct link *link, const struct wire_withdrawal *withdraw)
{
	struct window *window = group_find_window(link->group, withdraw->window);

	if (window)
		window->parts[link->rank].is_withdrawn = true;
	if (withdraw->turn <= link->asked.turn)
		return;
	link->asked = *withdraw;
	link->owes_answer = true;
	handshake_cancel(&link->connection, WIRE_WITHDRAWN);
	connection_stall(&link->connection);
}

/* A rank that fails says whom it blames, so that every log names the same one. */
static void take_close(struct link *link, const struct wire_close *close)
{
	struct group *group = link->group;
	bool is_fault = close->header.count & CLOSE_ABORTED || link == group->loopback;

	if (group->failure.cause)
		return;
	if (!is_fault) {
		origin_take_ack(link, close->next_number);
		return;
	}
	group->culprit = close->header.number;
	group_fail(group, link,
		   (struct failure){ .cause = link == group->loopback ? CAUSE_PEER_REFUSED
								      : CAUSE_PEER_ABORTED });
}

bool link_read_control(struct connection *connection, const void *message, size_t length)
{
	struct link *link = link_of(connection);
	uint8_t type = ((const struct wire_header *)message)->type;
	const struct wire_withdrawal *withdrawal = message;
	bool is_rank = link != link->group->loopback;

	if (type == WIRE_ACK && length == sizeof(struct wire_ack)) {
		origin_take_ack(link, ((const struct wire_ack *)message)->retired);
	} else if (type == WIRE_WINDOW && length == sizeof(struct wire_window) && is_rank) {
		take_window(link, message);
	} else if (type == WIRE_WITHDRAW && length == sizeof(*withdrawal) && is_rank) {
		take_withdraw(link, withdrawal);
	} else if (type == WIRE_WITHDRAWN && length == sizeof(*withdrawal)) {
		if (withdrawal->turn == link->group->withdrawal.turn)
			link->answered = *withdrawal;
	} else if (type == WIRE_CLOSE && length == sizeof(struct wire_close)) {
		take_close(link, message);
		return false; /* The rest is as for any connection. */
	} else if (type != WIRE_JOIN || !take_join(link, message, length)) {
		link_fail_violation(link, "a malformed control message");
	}
	return true;
}

bool link_resume(struct connection *connection)
{
	struct link *link = link_of(connection);

	if (connection->is_ending)
		return false;
	if (link->owes_answer)
		answer_withdrawal(link);
	return origin_resume(link);
}

void link_peer_left(struct connection *connection)
{
	struct link *link = link_of(connection);

	if (link->group->failure.cause)
		return;
	if (!link_has_left(link)) {
		group_fail(link->group, link, connection->errors.failure);
		return;
	}
	if (!link->group->leaver) {
		link->group->leaver = link;
		link->group->left_at = connection->lane->now;
	}
	origin_settle(link);
	links_watch_successors(link->group);
}

/* A control message to a rank that has left may fail, which is no news. */
void link_stop(struct connection *connection)
{
	struct link *link = link_of(connection);
	bool is_lanes = connection->lane->failure.cause;

	if (is_lanes || !link_has_left(link))
		group_fail(link->group, is_lanes ? NULL : link,
			   is_lanes ? connection->lane->failure : connection->errors.failure);
}

const struct connection_ops link_ops = {
	.size = sizeof(struct link),
	.init = link_init,
	.write_control = link_write_control,
	.read_control = link_read_control,
	.resume = link_resume,
	.peer_left = link_peer_left,
	.stop = link_stop,
	.release = link_release,
};

const char *link_describe_wait(const struct link *link)
{
	const struct group *group = link->group;
	bool is_busy = !list_is_empty(&link->origin.requests);

	if (link == group->loopback)
		return is_busy ? "its own NIC, to signal or flush for" : NULL;
	if (!link->connection.is_established)
		return "the handshake with";
	if (group->is_registering && !link_has_announced(link))
		return "a window to be registered by";
	return is_busy ? "a one-sided operation with" : NULL;
}

uint64_t link_progress(const struct link *link)
{
	uint64_t steps = link->origin.finished + link->origin.acknowledged +
			 link->group->announcement.number;

	return 2 * steps + (link_describe_wait(link) != NULL);
}

void links_watch_successors(struct group *group)
{
	unsigned int watched = 0;

	for (uint32_t i = 1; group->is_connected && i < group->ranks && watched < WATCHED_RANKS;
	     i++) {
		struct link *link = group->links[(group->rank + i) % group->ranks];

		if (link->connection.is_ending)
			continue;
		link->is_watched = true;
		connection_expect(&link->connection);
		watched++;
	}
}
