/* NCCL's test: a request is done and goes back to its pool, or is waiting, or has failed. */
#include "transport/progress.h"
#include "transport/request.h"

static bool waits_for_message(const struct request *request)
{
	for (; request; request = request->next)
		if (request->state == REQUEST_WAITING || request->state == REQUEST_ADVERTISED)
			return true;
	return false;
}

/* A peer's last messages may still be in a queue, behind the news that it has gone. */
static bool waits_in_vain(const struct request *request)
{
	const struct connection *connection = request->connection;

	if (connection->departed_at == lane_quiet_polls(connection->lane))
		return false;
	if (connection->is_sender)
		return connection->sender.started > connection->peer_next_number;

	/* An early message that an advertised group did not take is for another. */
	bool has_other = connection->receiver.early_message && request->state != REQUEST_WAITING;

	/* The count of a sender that left with sends unfinished does not say which are missing. */
	bool more_is_due = connection->peer_is_quiet &&
			   connection->receiver.arrived + has_other < connection->peer_next_number;

	return !more_is_due && waits_for_message(request);
}

static enum status judge(const struct request *request)
{
	struct connection *connection = request->connection;

	if (connection->failure_is_reported ||
	    (request->unfinished && (connection->has_failed || waits_in_vain(request))))
		return connection_report(connection);
	return STATUS_OK;
}

static inline void retire_part(struct lane *lane, struct connection *connection,
			       struct request *part, int *size)
{
	if (likely(size))
		*size = (int)part->moved;
	connection->written_rails |= part->rails;
	request_return(lane, part);
}

static void retire(struct lane *lane, struct request *request, int *sizes)
{
	struct connection *connection = request->connection;
	unsigned int count = request->sizes;

	connection->requests--;
	retire_part(lane, connection, request, count ? sizes : NULL);
	for (unsigned int i = 1; i < count; i++) {
		request = request->next;
		retire_part(lane, connection, request, sizes ? &sizes[i] : NULL);
	}
}

/* Called with the lock, and returns without it. */
static NEVER_INLINE enum status long_way(struct request *request, int *done, int *sizes)
{
	struct connection *connection = request->connection;
	struct lane *lane = connection->lane;
	enum status status = STATUS_OK;

	*done = false;
	if (likely(request->unfinished))
		lane_poll(lane);
	if (unlikely(connection->is_troubled))
		status = judge(request);
	if (!request->unfinished && !status) {
		*done = true;
		retire(lane, request, sizes);
	}
	lane_unlock(lane);
	return status;
}

static NEVER_INLINE enum status wait_for_lock(struct request *request, int *done, int *sizes)
{
	lane_lock(request->connection->lane);
	return long_way(request, done, sizes);
}

/* The short way is for one message that an earlier poll has finished. */
enum status transport_test(struct request *request, int *done, int *sizes)
{
	struct connection *connection = request->connection;
	struct lane *lane = connection->lane;

	if (!lock_try(&lane->lock))
		return wait_for_lock(request, done, sizes);
	if (request->unfinished || request->sizes != 1 || connection->is_troubled)
		return long_way(request, done, sizes);
	*done = true;
	connection->requests--;
	retire_part(lane, connection, request, sizes);
	lane_unlock(lane);
	return STATUS_OK;
}
