#include "base/log.h"
#include "transport/advertise.h"
#include "transport/tagged.h"

static struct request *make_group(struct connection *connection, const struct buffer *buffers,
				  struct handle *const *handles, int count)
{
	struct request *first = NULL, **link = &first;

	for (int i = 0; i < count; i++) {
		struct request *part = request_take(connection->lane, connection, REQUEST_RECEIVE,
						    &buffers[i], handles[i]);

		*link = part;
		link = &part->next;
		part->first = first;
	}
	first->unfinished = first->sizes = (uint8_t)count;
	connection->requests++;
	return first;
}

static struct request *try_to_receive(struct connection *connection, const struct buffer *buffers,
				      struct handle *const *handles, int count)
{
	struct lane *lane = connection->lane;

	if (!requests_have_room(lane, connection, (uint32_t)count, MAX_REQUESTS_BEFORE_RECEIVE)) {
		requests_make_room(connection, MAX_REQUESTS_BEFORE_RECEIVE);
		return NULL;
	}

	struct request *group = make_group(connection, buffers, handles, count);

	if (!lane->writes)
		group->tag = 0; /* No connection is shared, so tags tell nothing apart. */
	if (connection->uses_adverts)
		advertise_group(connection, group);
	else
		tagged_start(group, connection->receiver.posted++);
	return group;
}

/* Called with the lock, and returns without it. */
static enum status receive_and_unlock(struct connection *connection, const struct buffer *buffers,
				      int count, void **request)
{
	struct handle *handles[MAX_GROUP];
	enum status status = STATUS_OK;

	debug_assert(count >= 1 && count <= MAX_GROUP);
	*request = NULL;
	if (unlikely(connection->is_sender)) {
		log_warn("cannot receive: this is the sending end of the connection.");
		status = STATUS_ARGUMENT;
	}
	for (int i = 0; i < count && !status; i++)
		status = handle_resolve(connection, &buffers[i], &handles[i]);
	if (likely(!status && !connection->has_failed))
		*request = try_to_receive(connection, buffers, handles, count);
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

static NEVER_INLINE enum status long_way(struct connection *connection, void *data, size_t size,
					 int tag, uint64_t handle, void **request)
{
	return receive_and_unlock(connection, &(struct buffer){ data, size, handle, tag }, 1,
				  request);
}

static NEVER_INLINE enum status wait_for_lock(struct connection *connection, void *data,
					      size_t size, int tag, uint64_t handle, void **request)
{
	lane_lock(connection->lane);
	return long_way(connection, data, size, tag, handle, request);
}

static NEVER_INLINE enum status send_draft_and_unlock(struct connection *connection)
{
	advertise_send_draft(connection);
	lane_unlock(connection->lane);
	return STATUS_OK;
}

/* The short way is for a buffer in a region whose keys the sender has. */
enum status transport_receive(struct connection *connection, void *data, size_t size, int tag,
			      uint64_t id, void **request)
{
	const struct buffer buffer = { data, size, id, tag };
	struct receiver *receiver = &connection->receiver;
	struct lane *lane = connection->lane;
	struct handle *handle;

	if (!lock_try(&lane->lock))
		return wait_for_lock(connection, data, size, tag, id, request);
	if (unlikely(!connection->receives_shortly || size - 1 >= MAX_MESSAGE ||
		     !(handle = handle_find(lane, connection, &buffer)) ||
		     !requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_RECEIVE) ||
		     !advertise_is_simple(lane, receiver, handle)))
		return long_way(connection, data, size, tag, id, request);

	uint64_t address = (uintptr_t)data + handle->region->remote_bias;
	unsigned int key_slot = handle->key_slot;
	struct request *part = request_take(lane, connection, REQUEST_RECEIVE, &buffer, handle);

	advertise_buffer(lane, receiver, part, key_slot, address);
	connection->requests++;
	*request = part;
	if (advertise_draft_is_due(receiver))
		return send_draft_and_unlock(connection);
	if (!list_is_linked(&connection->in_stalled))
		list_append(&lane->stalled, &connection->in_stalled);
	lane_unlock(lane);
	return STATUS_OK;
}
