/* NCCL's irecv. */
#include "base/log.h"
#include "transport/api/room.h"
#include "transport/api/transport.h"
#include "transport/conn/errors.h"
#include "transport/p2p/advert_tx.h"
#include "transport/p2p/tagged.h"

static struct request *make_group(struct connection *connection, const struct buffer *buffers,
				  struct mr *const *mrs, int count)
{
	struct request *first = NULL, **link = &first;

	for (int i = 0; i < count; i++) {
		struct request *part =
			request_take(connection, REQUEST_RECEIVE, &buffers[i], mrs[i]);

		*link = part;
		link = &part->next;
		part->first = first;
	}
	first->unfinished = first->sizes = (uint8_t)count;
	connection->requests.open++;
	return first;
}

static struct request *try_to_receive(struct connection *connection, const struct buffer *buffers,
				      struct mr *const *mrs, int count)
{
	struct lane *lane = connection->lane;

	if (!requests_have_room(lane, connection, (uint32_t)count, MAX_REQUESTS_BEFORE_RECEIVE)) {
		requests_make_room(connection, MAX_REQUESTS_BEFORE_RECEIVE);
		return NULL;
	}

	struct request *group = make_group(connection, buffers, mrs, count);

	if (!lane->writes)
		group->tag = 0; /* No connection is shared, so tags tell nothing apart. */
	if (connection->params.uses_adverts)
		advert_tx_group(connection, group);
	else
		tagged_start(group, receiver_of(connection)->posted++);
	return group;
}

/* Called with the lock, and returns without it. */
static enum status receive_and_unlock(struct connection *connection, const struct buffer *buffers,
				      int count, void **request)
{
	struct mr *mrs[MAX_GROUP];
	enum status status = STATUS_OK;

	debug_assert(count >= 1 && count <= MAX_GROUP);
	*request = NULL;
	if (unlikely(connection->is_sender)) {
		log_warn("cannot receive: this is the sending end of the connection.");
		status = STATUS_ARGUMENT;
	}
	for (int i = 0; i < count && !status; i++)
		status = mr_resolve(connection, &buffers[i], &mrs[i]);
	if (likely(!status && !connection->has_failed))
		*request = try_to_receive(connection, buffers, mrs, count);
	else if (!status)
		status = connection_report(connection);
	lane_unlock(connection->lane);
	return status;
}

enum status transport_receive_group(struct connection *connection, const struct buffer *buffers,
				    int count, void **request)
{
	lane_lock(connection->lane);
	return receive_and_unlock(connection, buffers, count, request);
}

static NEVER_INLINE enum status slow_receive(struct connection *connection, void **request,
					     void *data, size_t size, int tag, uint64_t mr)
{
	return receive_and_unlock(connection, &(struct buffer){ data, size, mr, tag }, 1, request);
}

static NEVER_INLINE enum status wait_for_lock(struct connection *connection, void **request,
					      void *data, size_t size, int tag, uint64_t mr)
{
	lane_lock(connection->lane);
	return slow_receive(connection, request, data, size, tag, mr);
}

static NEVER_INLINE enum status send_batch_and_unlock(struct connection *connection)
{
	advert_tx_send_batch(connection);
	lane_unlock(connection->lane);
	return STATUS_OK;
}

/* For a buffer that the fast path admits. Called with the lock, and returns without it. */
static ALWAYS_INLINE enum status fast_receive(struct lane *lane, struct connection *connection,
					      void **request, void *data, size_t size, int tag,
					      uint64_t id)
{
	const struct fast_path *fast_path = &connection->fast_path;
	struct receiver *receiver = receiver_of(connection);

	if (!advert_tx_has_plenty(lane, receiver) ||
	    !requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_RECEIVE))
		return slow_receive(connection, request, data, size, tag, id);
	FORGET_LOADS();
	ASSUME(fast_path->mr);
	connection->requests.open++;

	struct request *part = request_take_head(lane, connection, REQUEST_RECEIVE,
						 REQUEST_ADVERTISED, (uint32_t)size, fast_path->mr);

	request_describe(part, data, tag);
	*request = part;

	struct wire_buffer *buffer = advert_tx_buffer(lane, receiver, part, (uint32_t)size, tag,
						      (uintptr_t)data + fast_path->remote_bias);

	advert_tx_key_slot(receiver, part, buffer, receiver->key_slots.latest);
	if (receiver->batch.length >= FULL_BATCH) {
		/* With its fast path enabled, a connection is stalled only for its batch. */
		list_remove(&connection->in_stalled);
		return send_batch_and_unlock(connection);
	}
	/* A batch that was begun earlier is already waiting for the next poll. */
	if (receiver->batch.length == sizeof(*buffer)) {
		if (advert_tx_batch_is_due(receiver))
			return send_batch_and_unlock(connection);
		connection_stall(connection);
	}
	lane_unlock(lane);
	return STATUS_OK;
}

/* An enabled fast path may turn to another region, if that region's keys have been sent. */
static NEVER_INLINE enum status change_region(struct connection *connection, void **request,
					      void *data, size_t size, int tag, uint64_t id)
{
	struct fast_path *fast_path = &connection->fast_path;
	struct key_slots *slots = &receiver_of(connection)->key_slots;
	struct mr *mr = slots_find(&connection->lane->conn.mrs, id);

	if (!fast_path->longest_receive || !mr || slots->mr_ids[mr->key_slot] != id)
		return slow_receive(connection, request, data, size, tag, id);
	slots->latest = mr->key_slot;
	advert_tx_enable_fast_path(fast_path, mr);
	if (!fast_path_admits(fast_path, fast_path->longest_receive, data, size, id))
		return slow_receive(connection, request, data, size, tag, id);
	return fast_receive(connection->lane, connection, request, data, size, tag, id);
}

enum status transport_receive(struct connection *connection, void **request, void *data,
			      size_t size, int tag, uint64_t id)
{
	const struct fast_path *fast_path = &connection->fast_path;
	struct lane *lane = connection->lane;

	if (!lock_try(&lane->lock))
		return wait_for_lock(connection, request, data, size, tag, id);
	if (!fast_path_admits(fast_path, fast_path->longest_receive, data, size, id))
		return change_region(connection, request, data, size, tag, id);
	return fast_receive(lane, connection, request, data, size, tag, id);
}
