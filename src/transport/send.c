#include "base/log.h"
#include "transport/eager.h"
#include "transport/flight.h"
#include "transport/offers.h"
#include "transport/packet.h"
#include "transport/progress.h"
#include "transport/tagged.h"
#include "transport/watch.h"
#include "transport/write.h"

static inline struct request *begin(struct connection *connection, const struct buffer *buffer,
				    struct handle *handle)
{
	connection->sender.started++;
	connection->requests++;
	return request_take(connection, REQUEST_SEND, buffer, handle);
}

/* The caller has taken the offer, and seen that the message fits it and the shortcut. */
static ALWAYS_INLINE void send_whole(struct lane *lane, struct connection *connection, void *data,
				     size_t size, const struct wire_buffer *offer,
				     struct route *route, void **started)
{
	struct handle *handle = connection->shortcut.handle;

	ASSUME(handle);
	connection->sender.started++;
	connection->requests++;

	struct request *request = request_take_bare(lane, connection, REQUEST_SEND, REQUEST_MOVING,
						    (uint32_t)size, handle);

	*started = request;
	write_whole(lane, connection, request, (struct iovec){ data, size }, offer, route);
}

static void send_to_offer(struct connection *connection, const struct buffer *buffer,
			  struct handle *handle, const struct wire_buffer *offer, void **started)
{
	struct request *request = begin(connection, buffer, handle);

	*started = request;
	if (unlikely(request->size > offer->size)) {
		connection_note_truncation(connection, offer->size);
		request->size = offer->size;
		if (connection->has_failed) {
			request_fail(request, connection->failure);
			return;
		}
	}
	if (!connection->lane->writes) {
		tagged_start(request, connection->sender.started - 1);
		return;
	}

	bool with_immediates = offers_allow_immediates(&connection->sender, offer);

	if (unlikely(connection->fails_over))
		flight_start(request, offer, with_immediates);
	else
		write_start(request, offer, with_immediates);
}

static inline void aim_shortcut(struct connection *connection, struct handle *handle)
{
	struct shortcut *shortcut = &connection->shortcut;

	shortcut->on_rail = handle->region->on_rail;
	shortcut->longest_send = shortcut_aim(shortcut, handle, handle->id, handle->region,
					      connection->sender.longest_whole);
}

static void open_shortcut(struct connection *connection, struct handle *handle)
{
	if (!connection->lane->writes || connection->fails_over || connection->is_troubled ||
	    connection->sender.taken_early || connection->sender.without_immediates ||
	    !list_is_empty(&connection->stalled_requests))
		return;
	connection->sender.longest_whole = write_longest_whole(connection);
	aim_shortcut(connection, handle);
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

/* Starts nothing if it cannot yet, and then has polled: NCCL may make no other call. */
static void try_to_send(struct connection *connection, const struct buffer *buffer,
			struct handle *handle, bool has_polled, void **started)
{
	struct lane *lane = connection->lane;
	int32_t tag = lane->writes ? buffer->tag : 0;

	if (!requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_SEND)) {
		requests_make_room(connection, MAX_REQUESTS_BEFORE_SEND);
		return;
	}
	if (!connection->uses_adverts) {
		*started = begin(connection, buffer, handle);
		tagged_start(*started, connection->sender.started - 1);
		return;
	}

	const struct wire_buffer *offer = offers_take_for(connection, tag);

	if (!offer && !has_polled) {
		lane_poll(lane);
		if (unlikely(connection->is_troubled))
			return;
		offer = offers_take_for(connection, tag);
	}
	if (!offer) {
		*started = send_eagerly(connection, buffer, handle);
		if (!*started)
			watch_expect(connection);
		return;
	}
	send_to_offer(connection, buffer, handle, offer, started);
	if (handle && (!connection->shortcut.longest_send || connection->shortcut.handle != handle))
		open_shortcut(connection, handle);
}

static enum status refuse(const struct connection *connection, size_t size)
{
	log_warn("cannot send %zu bytes: %s.", size,
		 connection->is_sender ? "a message is limited to 1 GiB"
				       : "this is the receiving end of the connection");
	return STATUS_ARGUMENT;
}

/* Called with the lock, and returns without it. So do detour and poll_for_offer. */
static enum status long_way(struct connection *connection, const struct buffer *buffer,
			    bool has_polled, void **request)
{
	struct handle *handle = NULL;
	enum status status = likely(connection->is_sender && buffer->size <= MAX_MESSAGE)
				     ? handle_resolve(connection, buffer, &handle)
				     : refuse(connection, buffer->size);

	*request = NULL;
	if (likely(!status && !connection->is_troubled))
		try_to_send(connection, buffer, handle, has_polled, request);
	else if (!status)
		status = connection_report(connection);
	lane_unlock(connection->lane);
	return status;
}

/* For a message that the shortcut admits, where there is an offer. */
static inline bool can_go_whole(const struct lane *lane, const struct connection *connection,
				const struct wire_buffer *offer, size_t size, int tag)
{
	return likely(offer->tag == tag && (uint32_t)size <= offer->size) &&
	       requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_SEND) &&
	       transfer_has_room(lane, connection->peer->next_data);
}

static NEVER_INLINE enum status detour(struct connection *connection, void *data, size_t size,
				       int tag, uint64_t id, void **request)
{
	return long_way(connection, &(struct buffer){ data, size, id, tag }, false, request);
}

/* The shortcut has admitted the message, and no offer is known. */
static NEVER_INLINE enum status poll_for_offer(struct connection *connection, void *data,
					       size_t size, int tag, uint64_t id, void **request)
{
	struct sender *sender = &connection->sender;
	struct lane *lane = connection->lane;

	lane_poll_inline(lane);

	const struct wire_buffer *offer = offers_oldest(sender);
	struct route *route = connection->peer->next_data;

	if (!connection->shortcut.longest_send || !offers_are_known(sender) ||
	    !can_go_whole(lane, connection, offer, size, tag))
		return long_way(connection, &(struct buffer){ data, size, id, tag }, true, request);
	offers_take_oldest(sender);
	send_whole(lane, connection, data, size, offer, route, request);
	lane_unlock(lane);
	return STATUS_OK;
}

static NEVER_INLINE enum status wait_for_lock(struct connection *connection, void *data,
					      size_t size, int tag, uint64_t id, void **request)
{
	lane_lock(connection->lane);
	return detour(connection, data, size, tag, id, request);
}

/* For a message that the shortcut admits. Called with the lock, and returns without it. */
static ALWAYS_INLINE enum status short_way(struct lane *lane, struct connection *connection,
					   void *data, size_t size, int tag, uint64_t id,
					   void **request)
{
	struct sender *sender = &connection->sender;

	if (unlikely(!offers_are_known(sender)))
		return poll_for_offer(connection, data, size, tag, id, request);

	const struct wire_buffer *offer = offers_oldest(sender);
	struct route *route = connection->peer->next_data;

	KEEP_IN_REGISTER(offer);
	if (!can_go_whole(lane, connection, offer, size, tag))
		return detour(connection, data, size, tag, id, request);
	FORGET_LOADS();
	offers_take_oldest(sender);
	send_whole(lane, connection, data, size, offer, route, request);
	lane_unlock(lane);
	return STATUS_OK;
}

/* An open shortcut may turn to another region. */
static NEVER_INLINE enum status change_region(struct connection *connection, void *data,
					      size_t size, int tag, uint64_t id, void **request)
{
	struct shortcut *shortcut = &connection->shortcut;
	struct handle *handle =
		id == shortcut->handle_id ? NULL : slots_find(&connection->lane->handles, id);

	if (!handle || !shortcut->longest_send || handle->connection != connection ||
	    !handle->region)
		return detour(connection, data, size, tag, id, request);
	aim_shortcut(connection, handle);
	if (!shortcut_admits(shortcut, shortcut->longest_send, data, size, id))
		return detour(connection, data, size, tag, id, request);
	return short_way(connection->lane, connection, data, size, tag, id, request);
}

/* The shortcut is open for messages that go as one write, while offers are taken in turn. */
enum status transport_send(struct connection *connection, void *data, size_t size, int tag,
			   uint64_t id, void **request)
{
	const struct shortcut *shortcut = &connection->shortcut;
	struct lane *lane = connection->lane;

	if (!lock_try(&lane->lock))
		return wait_for_lock(connection, data, size, tag, id, request);
	if (!shortcut_admits(shortcut, shortcut->longest_send, data, size, id))
		return change_region(connection, data, size, tag, id, request);
	return short_way(lane, connection, data, size, tag, id, request);
}
