#include "transport/api/close.h"

#include <stdlib.h>

#include "transport/api/register.h"
#include "transport/conn/handshake_tx.h"
#include "transport/conn/lifecycle.h"
#include "transport/progress/progress.h"

void attempt_end(struct connection *connection)
{
	struct lane *lane = connection->lane;
	struct connect_attempt *attempt = connection->connect.attempt;

	if (!attempt)
		return;
	lane_lock(lane);
	connection->connect.attempt = NULL;
	handshake_cancel(connection, WIRE_HELLO);
	lane_unlock(lane);
	pthread_mutex_lock(&lane->device->lock);
	slots_remove(&lane->device->attempts, attempt->id);
	pthread_mutex_unlock(&lane->device->lock);
	free(attempt);
}

/*
 * Up to 2.26, NCCL drops the connect attempts that lost a race without a word, and calls no
 * finalize. This returns one that the peer has refused, but only if such attempts and the caller
 * are the reference's last users.
 */
static struct connection *take_forgotten_attempt(struct lane_ref *ref)
{
	struct device *device = ref->lane->device;
	struct connection *connection, *found = NULL;
	unsigned int refused = 0;

	if (ref->communicator.ends_explicitly)
		return NULL;
	pthread_mutex_lock(&device->lock);
	lane_lock(ref->lane);
	for (uint32_t cursor = 0; ref->users <= device->attempts.used + 1 &&
				  (connection = slots_next(&device->attempts, &cursor));)
		if (connection->communicator == &ref->communicator &&
		    connection->connect.is_between_calls && connection->is_ending) {
			found = connection;
			refused++;
		}
	lane_unlock(ref->lane);
	if (ref->users != refused + 1)
		found = NULL;
	if (found)
		found->connect.is_between_calls = false;
	pthread_mutex_unlock(&device->lock);
	if (found)
		attempt_end(found);
	return found;
}

static void close_one(struct connection *connection)
{
	struct lane *lane = connection->lane;

	deregister_all(connection);
	lane_lock(lane);
	lane_poll(lane); /* A peer whose CLOSE is waiting needs none from here. */
	connection_discard(connection);
	lane_unlock(lane);
}

void connection_close(struct connection *connection)
{
	struct lane_ref *ref = lane_ref_of(connection->communicator);

	close_one(connection);
	connections_leave(ref);
}

void connections_leave(struct lane_ref *ref)
{
	for (struct connection *forgotten; (forgotten = take_forgotten_attempt(ref));) {
		close_one(forgotten);
		lane_ref_release(ref);
	}
	lane_ref_release(ref);
}
