#include "transport/rma/group.h"

#include <stdio.h>

#include "transport/conn/errors.h"

static bool blames_peer(const struct link *witness, const struct failure *failure)
{
	return witness && witness != witness->group->loopback &&
	       failure_status(failure) == STATUS_REMOTE;
}

void group_fail(struct group *group, const struct link *witness, struct failure failure)
{
	struct connection *connection;

	if (group->failure.cause)
		return;
	group->failure = failure;
	group->witness = witness;
	if (group->culprit == NO_CULPRIT)
		group->culprit = blames_peer(witness, &failure) ? witness->rank : group->rank;
	group->has_failed = !group->is_leaving;
	group_defer(group);
	for (uint32_t cursor = 0;
	     (connection = slots_next(&group->lane->conn.connections, &cursor));)
		connection_fail(connection, failure);
}

void link_fail_violation(struct link *link, const char *what)
{
	group_fail(link->group, link, (struct failure){ .cause = CAUSE_VIOLATION, .what = what });
}

/* A rank that has not answered its JOIN has only the host name from its handle. */
static const char *name_of(const struct group *group, uint32_t rank)
{
	const struct link *link = group->links ? group->links[rank] : NULL;

	return link ? link->connection.peer->name : "a host that is not yet known";
}

enum status group_report(struct group *group, const char *more)
{
	const struct link *witness = group->witness;
	bool has_peer = witness && witness != group->loopback;
	/* A rank that gives up before it has its own link is known only by its number. */
	uint32_t rank = has_peer ? witness->rank : group->culprit;
	char subject[200] = "a one-sided operation", text[512];
	int length = 0;

	if (group->is_reported || group->is_leaving)
		return failure_status(&group->failure);
	group->is_reported = true;
	if (rank < group->ranks && (has_peer || rank != group->rank))
		snprintf(subject, sizeof(subject),
			 "the one-sided connection to %s, rank %u of a group of %u,",
			 name_of(group, rank), rank, group->ranks);
	if (group->failure.cause == CAUSE_PEER_ABORTED && group->culprit != rank &&
	    group->culprit < group->ranks)
		length = snprintf(text, sizeof(text), " It had lost %s, rank %u.",
				  name_of(group, group->culprit), group->culprit);
	snprintf(text + length, sizeof(text) - (size_t)length, "%s%s",
		 has_peer ? connection_failover_advice(&witness->connection, &group->failure) : "",
		 more);
	failure_log(&group->failure, subject, text);
	return failure_status(&group->failure);
}
