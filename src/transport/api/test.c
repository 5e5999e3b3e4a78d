/* NCCL's test: a request is done and goes back to its pool, or is waiting, or has failed. */
#include "transport/api/transport.h"
#include "transport/conn/errors.h"
#include "transport/p2p/receiver.h"
#include "transport/p2p/sender.h"
#include "transport/progress/progress.h"

/* An eager message that the NIC is copying needs nothing more of the peer. */
static bool waits_for_message(const struct request *request)
{
	for (; request; request = request->next)
		if (request->state == REQUEST_WAITING ||
		    (request->state == REQUEST_ADVERTISED && !request->rx))
			return true;
	return false;
}

/* A peer's last messages may still be in a queue, behind the news that it has gone. */
static bool waits_in_vain(const struct request *request)
{
	const struct connection *connection = request->connection;

	if (connection->errors.departed_at == lane_quiet_polls(connection->lane))
		return false;
	if (connection->is_sender)
		return sender_of(connection)->started > connection->handshake.peer_next_number;

	/* Early messages that an advertised group did not take are for other groups. */
	unsigned int for_others =
		request->state != REQUEST_WAITING ? receiver_of(connection)->eager.early_count : 0;
	/* The count of a sender that left with sends unfinished does not say which are missing. */
	bool more_is_due = connection->handshake.peer_is_quiet &&
			   receiver_of(connection)->arrived + for_others <
				   connection->handshake.peer_next_number;

	return !more_is_due && waits_for_message(request);
}

static enum status check_ending(const struct request *request)
{
	struct connection *connection = request->connection;

	if (connection->errors.is_reported ||
	    (request->unfinished && (connection->has_failed || waits_in_vain(request))))
		return connection_report(connection);
	return STATUS_OK;
}

static inline void release_part(struct lane *lane, struct connection *connection,
				struct request *part, int *size)
{
	if (likely(size))
		*size = (int)part->moved;
	connection->written_rails |= part->rails;
	request_return(lane, part);
}

static void release(struct lane *lane, struct request *request, int *sizes)
{
	struct connection *connection = request->connection;
	unsigned int count = request->sizes;

	connection->requests.open--;
	release_part(lane, connection, request, count ? sizes : NULL);
	for (unsigned int i = 1; i < count; i++) {
		request = request->next;
		release_part(lane, connection, request, sizes ? &sizes[i] : NULL);
	}
}

/* Called with the lock, and returns without it. So do the next four. */
static NEVER_INLINE enum status conclude(struct request *request, int *done, int *sizes)
{
	struct connection *connection = request->connection;
	struct lane *lane = connection->lane;
	enum status status = connection->is_ending ? check_ending(request) : STATUS_OK;

	*done = !status && !request->unfinished;
	if (*done)
		release(lane, request, sizes);
	lane_unlock(lane);
	return status;
}

/* For a finished request of one message, on a connection that is not ending. */
static ALWAYS_INLINE enum status release_and_unlock(struct lane *lane,
						    struct connection *connection,
						    struct request *request, int *done, int *sizes)
{
	*done = true;
	connection->requests.open--;
	release_part(lane, connection, request, sizes);
	lane_unlock(lane);
	return STATUS_OK;
}

static NEVER_INLINE enum status slow_test(struct request *request, int *done, int *sizes)
{
	if (request->unfinished)
		lane_poll(request->connection->lane);
	return conclude(request, done, sizes);
}

static ALWAYS_INLINE enum status after_nonempty_poll(struct lane *lane, struct request *request,
						     int *done, int *sizes)
{
	struct connection *connection = request->connection;

	return likely(!request->unfinished && request->sizes == 1 && !connection->is_ending)
		       ? release_and_unlock(lane, connection, request, done, sizes)
		       : conclude(request, done, sizes);
}

/*
 * For an unfinished request on a connection that is not ending, whose lane is therefore open.
 * Volatile leaves on the stack what only a non-empty poll needs, which is cheaper than a register.
 */
static NEVER_INLINE enum status poll_for(struct request *volatile request, int *volatile done,
					 int *volatile sizes, struct lane *lane)
{
	if (unlikely(lane_poll_inline(lane)))
		return after_nonempty_poll(lane, request, done, sizes);
	lane_unlock(lane);
	return STATUS_OK;
}

static NEVER_INLINE enum status wait_for_lock(struct request *request, int *done, int *sizes)
{
	lane_lock(request->connection->lane);
	return slow_test(request, done, sizes);
}

enum status transport_test(struct request *request, int *done, int *sizes)
{
	struct connection *connection = request->connection;
	struct lane *lane = connection->lane;

	if (!lock_try(&lane->lock))
		return wait_for_lock(request, done, sizes);
	if (unlikely(connection->is_ending))
		return slow_test(request, done, sizes);
	if (likely(!request->unfinished && request->sizes == 1))
		return release_and_unlock(lane, connection, request, done, sizes);
	if (unlikely(!request->unfinished))
		return conclude(request, done, sizes);
	*done = false;
	return poll_for(request, done, sizes, lane);
}
