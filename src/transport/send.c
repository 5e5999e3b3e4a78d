#include "base/log.h"
#include "transport/eager.h"
#include "transport/offers.h"
#include "transport/packet.h"
#include "transport/progress.h"
#include "transport/tagged.h"
#include "transport/write.h"

static inline struct request *begin(struct connection *connection, const struct buffer *buffer,
				    struct handle *handle)
{
	connection->sender.started++;
	connection->requests++;
	return request_take(connection->lane, connection, REQUEST_SEND, buffer, handle);
}

static struct request *send_to_offer(struct connection *connection, const struct buffer *buffer,
				     struct handle *handle, const struct wire_buffer *offer)
{
	struct request *request = begin(connection, buffer, handle);

	if (unlikely(request->size > offer->size)) {
		connection_note_truncation(connection, offer->size);
		request->size = offer->size;
	}
	if (!connection->lane->writes) {
		tagged_start(request, connection->sender.started - 1);
		return request;
	}
	write_start(request, offer);
	if (unlikely(!connection->short_send_limit) && !connection->is_troubled &&
	    list_is_empty(&connection->stalled_requests))
		connection->short_send_limit = write_longest_whole(connection);
	return request;
}

static struct request *send_eagerly(struct connection *connection, const struct buffer *buffer,
				    struct handle *handle)
{
	struct operation *packet = eager_is_possible(connection, buffer->size, handle)
					   ? packet_take(connection, WIRE_EAGER)
					   : NULL;
	struct request *request = packet ? begin(connection, buffer, handle) : NULL;

	if (request)
		eager_send(request, packet);
	return request;
}

/* Returns NULL if it cannot start yet, and then has polled: NCCL may make no other call. */
static struct request *try_to_send(struct connection *connection, const struct buffer *buffer,
				   struct handle *handle)
{
	struct lane *lane = connection->lane;
	int32_t tag = lane->writes ? buffer->tag : 0;

	if (!requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_SEND)) {
		requests_make_room(connection, MAX_REQUESTS_BEFORE_SEND);
		return NULL;
	}
	if (!connection->uses_adverts) {
		struct request *request = begin(connection, buffer, handle);

		tagged_start(request, connection->sender.started - 1);
		return request;
	}

	const struct wire_buffer *offer = offers_take_for(&connection->sender, tag);

	if (!offer) {
		lane_poll(lane);
		if (unlikely(connection->is_troubled))
			return NULL;
		offer = offers_take_for(&connection->sender, tag);
	}
	return offer ? send_to_offer(connection, buffer, handle, offer)
		     : send_eagerly(connection, buffer, handle);
}

static enum status refuse(const struct connection *connection, size_t size)
{
	log_warn("cannot send %zu bytes: %s.", size,
		 connection->is_sender ? "a message is limited to 1 GiB"
				       : "this is the receiving end of the connection");
	return STATUS_ARGUMENT;
}

/* Called with the lock, and returns without it. */
static NEVER_INLINE enum status long_way(struct connection *connection, void *data, size_t size,
					 int tag, uint64_t id, void **request)
{
	const struct buffer buffer = { data, size, id, tag };
	struct handle *handle = NULL;
	enum status status = likely(connection->is_sender && size <= MAX_MESSAGE)
				     ? handle_resolve(connection, &buffer, &handle)
				     : refuse(connection, size);

	*request = NULL;
	if (likely(!status && !connection->is_troubled))
		*request = try_to_send(connection, &buffer, handle);
	else if (!status)
		status = connection_report(connection);
	lane_unlock(connection->lane);
	return status;
}

static NEVER_INLINE enum status wait_for_lock(struct connection *connection, void *data,
					      size_t size, int tag, uint64_t id, void **request)
{
	lane_lock(connection->lane);
	return long_way(connection, data, size, tag, id, request);
}

/* The short way is for a message that goes as one write, into the oldest offer. */
enum status transport_send(struct connection *connection, void *data, size_t size, int tag,
			   uint64_t id, void **request)
{
	const struct buffer buffer = { data, size, id, tag };
	struct lane *lane = connection->lane;
	const struct wire_buffer *offer;
	struct handle *handle;

	if (!lock_try(&lane->lock))
		return wait_for_lock(connection, data, size, tag, id, request);
	if (unlikely(size - 1 >= connection->short_send_limit ||
		     !(offer = offers_next_for(&connection->sender, tag)) || size > offer->size ||
		     !(handle = handle_find(lane, connection, &buffer)) ||
		     !requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_SEND) ||
		     !transfer_has_room(lane, connection->peer->next_data)))
		return long_way(connection, data, size, tag, id, request);

	const struct region *region = handle->region;

	offers_take_next(&connection->sender);
	connection->sender.started++;
	connection->requests++;

	struct request *started =
		request_take_bare(lane, connection, REQUEST_SEND, (uint32_t)size, handle);

	*request = started;
	write_whole(lane, connection, started, region, &buffer, offer);
	lane_unlock(lane);
	return STATUS_OK;
}
