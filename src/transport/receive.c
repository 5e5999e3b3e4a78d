#include "base/log.h"
#include "transport/advertise.h"
#include "transport/tagged.h"

static struct request *make_group(struct connection *connection, const struct buffer *buffers,
				  struct handle *const *handles, int count)
{
	struct request *first = NULL, **link = &first;

	for (int i = 0; i < count; i++) {
		struct request *part =
			request_take(connection, REQUEST_RECEIVE, &buffers[i], handles[i]);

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

static NEVER_INLINE enum status long_way(struct connection *connection, void **request, void *data,
					 size_t size, int tag, uint64_t handle)
{
	return receive_and_unlock(connection, &(struct buffer){ data, size, handle, tag }, 1,
				  request);
}

static NEVER_INLINE enum status wait_for_lock(struct connection *connection, void **request,
					      void *data, size_t size, int tag, uint64_t handle)
{
	lane_lock(connection->lane);
	return long_way(connection, request, data, size, tag, handle);
}

static NEVER_INLINE enum status send_draft_and_unlock(struct connection *connection)
{
	advertise_send_draft(connection);
	lane_unlock(connection->lane);
	return STATUS_OK;
}

/* For a buffer that the shortcut admits. Called with the lock, and returns without it. */
static ALWAYS_INLINE enum status short_way(struct lane *lane, struct connection *connection,
					   void **request, void *data, size_t size, int tag,
					   uint64_t id)
{
	const struct shortcut *shortcut = &connection->shortcut;
	struct receiver *receiver = &connection->receiver;

	if (!advertise_has_plenty(lane, receiver) ||
	    !requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_RECEIVE))
		return long_way(connection, request, data, size, tag, id);
	FORGET_LOADS();
	ASSUME(shortcut->handle);
	connection->requests++;

	struct request *part =
		request_take_bare(lane, connection, REQUEST_RECEIVE, REQUEST_ADVERTISED,
				  (uint32_t)size, shortcut->handle);

	request_describe(part, data, tag);
	*request = part;

	struct wire_buffer *buffer = advertise_buffer(lane, receiver, part, (uint32_t)size, tag,
						      (uintptr_t)data + shortcut->remote_bias);

	advertise_key_slot(receiver, part, buffer, receiver->key_slots.latest);
	if (receiver->draft.length >= FULL_DRAFT) {
		/* With its shortcut open, a connection is stalled for nothing but its draft. */
		list_remove(&connection->in_stalled);
		return send_draft_and_unlock(connection);
	}
	/* A draft that was begun earlier is already waiting for the next poll. */
	if (receiver->draft.length == sizeof(*buffer)) {
		if (advertise_draft_is_due(receiver))
			return send_draft_and_unlock(connection);
		connection_stall(connection);
	}
	lane_unlock(lane);
	return STATUS_OK;
}

/* An open shortcut may turn to another region, if its keys have been advertised. */
static NEVER_INLINE enum status change_region(struct connection *connection, void **request,
					      void *data, size_t size, int tag, uint64_t id)
{
	struct shortcut *shortcut = &connection->shortcut;
	struct key_slots *slots = &connection->receiver.key_slots;
	struct handle *handle = slots_find(&connection->lane->handles, id);

	if (!shortcut->longest_receive || !handle || slots->handle[handle->key_slot] != id)
		return long_way(connection, request, data, size, tag, id);
	slots->latest = handle->key_slot;
	advertise_aim_shortcut(shortcut, handle);
	if (!shortcut_admits(shortcut, shortcut->longest_receive, data, size, id))
		return long_way(connection, request, data, size, tag, id);
	return short_way(connection->lane, connection, request, data, size, tag, id);
}

enum status transport_receive(struct connection *connection, void **request, void *data,
			      size_t size, int tag, uint64_t id)
{
	const struct shortcut *shortcut = &connection->shortcut;
	struct lane *lane = connection->lane;

	if (!lock_try(&lane->lock))
		return wait_for_lock(connection, request, data, size, tag, id);
	if (!shortcut_admits(shortcut, shortcut->longest_receive, data, size, id))
		return change_region(connection, request, data, size, tag, id);
	return short_way(lane, connection, request, data, size, tag, id);
}
