/* NCCL's isend. */
#include "base/log.h"
#include "transport/api/room.h"
#include "transport/api/transport.h"
#include "transport/conn/handshake_tx.h"
#include "transport/p2p/advert_rx.h"
#include "transport/p2p/eager_tx.h"
#include "transport/p2p/tagged.h"
#include "transport/p2p/write.h"
#include "transport/progress/progress.h"

static inline struct request *begin(struct connection *connection, const struct buffer *buffer,
				    struct mr *mr)
{
	sender_of(connection)->started++;
	connection->requests.open++;
	return request_take(connection, REQUEST_SEND, buffer, mr);
}

/* The caller has taken the advert, and seen that the message fits it and the fast path. */
static ALWAYS_INLINE void send_whole(struct lane *lane, struct connection *connection, void *data,
				     size_t size, const struct wire_buffer *advert,
				     struct route *route, void **started)
{
	struct mr *mr = connection->fast_path.mr;

	ASSUME(mr);
	sender_of(connection)->started++;
	connection->requests.open++;

	struct request *request = request_take_head(lane, connection, REQUEST_SEND, REQUEST_MOVING,
						    (uint32_t)size, mr);

	*started = request;
	write_whole(lane, connection, request, (struct iovec){ data, size }, advert, route);
}

static void send_to_advert(struct connection *connection, const struct buffer *buffer,
			   struct mr *mr, const struct wire_buffer *advert, void **started)
{
	struct request *request = begin(connection, buffer, mr);

	*started = request;
	if (unlikely(request->size > advert->size)) {
		connection_note_truncation(connection, advert->size);
		request->size = advert->size;
		if (connection->has_failed) {
			request_fail(request, connection->errors.failure);
			return;
		}
	}
	if (!connection->lane->writes) {
		tagged_start(request, sender_of(connection)->started - 1);
		return;
	}

	bool with_immediates = advert_rx_allow_immediates(sender_of(connection), advert);

	sender_of(connection)->start_write(request, advert, with_immediates);
}

static inline void point_fast_path_at(struct connection *connection, struct mr *mr)
{
	struct fast_path *fast_path = &connection->fast_path;

	fast_path->on_rail = mr->region->on_rail;
	fast_path->longest_send = fast_path_enable(fast_path, mr, mr->id, mr->region, MAX_MESSAGE);
	fast_path->longest_whole_send =
		MIN(fast_path->longest_send, sender_of(connection)->longest_whole);
}

static void enable_fast_path(struct connection *connection, struct mr *mr)
{
	if (!connection->params.has_fast_path || connection->is_ending ||
	    sender_of(connection)->taken_early || sender_of(connection)->without_immediates ||
	    !list_is_empty(&connection->requests.stalled))
		return;
	point_fast_path_at(connection, mr);
}

static struct request *send_eagerly(struct connection *connection, const struct buffer *buffer,
				    struct mr *mr)
{
	struct route *route = eager_tx_find_route(connection, buffer, mr);
	struct request *request = route ? begin(connection, buffer, mr) : NULL;

	if (request)
		sender_of(connection)->start_eager(request, route);
	return request;
}

/* If the send cannot start yet, this has polled, since NCCL may make no other call. */
static void try_to_send(struct connection *connection, const struct buffer *buffer, struct mr *mr,
			bool has_polled, void **started)
{
	struct lane *lane = connection->lane;
	int32_t tag = lane->writes ? buffer->tag : 0;

	if (!requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_SEND)) {
		requests_make_room(connection, MAX_REQUESTS_BEFORE_SEND);
		return;
	}
	if (!connection->params.uses_adverts) {
		*started = begin(connection, buffer, mr);
		tagged_start(*started, sender_of(connection)->started - 1);
		return;
	}

	const struct wire_buffer *advert = advert_rx_take_for(connection, tag);

	if (!advert && !has_polled) {
		lane_poll(lane);
		if (unlikely(connection->is_ending))
			return;
		advert = advert_rx_take_for(connection, tag);
	}
	if (!advert) {
		*started = send_eagerly(connection, buffer, mr);
		if (!*started)
			sender_note_wait(connection);
		return;
	}
	send_to_advert(connection, buffer, mr, advert, started);
	if (mr && (!connection->fast_path.longest_send || connection->fast_path.mr != mr))
		enable_fast_path(connection, mr);
}

static enum status refuse(const struct connection *connection, size_t size)
{
	log_warn("cannot send %zu bytes: %s.", size,
		 connection->is_sender ? "a message is limited to 1 GiB"
				       : "this is the receiving end of the connection");
	return STATUS_ARGUMENT;
}

/* Called with the lock, and returns without it. So do leave_fast_path and poll_for_advert. */
static enum status slow_send(struct connection *connection, const struct buffer *buffer,
			     bool has_polled, void **request)
{
	struct mr *mr = NULL;
	enum status status = likely(connection->is_sender && buffer->size <= MAX_MESSAGE)
				     ? mr_resolve(connection, buffer, &mr)
				     : refuse(connection, buffer->size);

	*request = NULL;
	if (likely(!status && !connection->is_ending))
		try_to_send(connection, buffer, mr, has_polled, request);
	else if (!status)
		status = connection_report(connection);
	lane_unlock(connection->lane);
	return status;
}

/* Whether a message that the fast path admits can go to this advert at once. */
static inline bool can_take(const struct lane *lane, const struct connection *connection,
			    const struct wire_buffer *advert, size_t size, int tag)
{
	return likely(advert->tag == tag && (uint32_t)size <= advert->size) &&
	       requests_have_room(lane, connection, 1, MAX_REQUESTS_BEFORE_SEND);
}

static inline bool can_go_whole(const struct lane *lane, const struct connection *connection,
				const struct wire_buffer *advert, size_t size, int tag)
{
	return can_take(lane, connection, advert, size, tag) &&
	       transfer_has_room(lane, connection->peer->next_data);
}

static NEVER_INLINE enum status leave_fast_path(struct connection *connection, void *data,
						size_t size, int tag, uint64_t id, void **request)
{
	return slow_send(connection, &(struct buffer){ data, size, id, tag }, false, request);
}

/* The fast path has admitted the message, and no advert is known. */
static NEVER_INLINE enum status poll_for_advert(struct connection *connection, void *data,
						size_t size, int tag, uint64_t id, void **request)
{
	struct sender *sender = sender_of(connection);
	struct lane *lane = connection->lane;

	lane_poll_inline(lane);

	const struct wire_buffer *advert = advert_rx_oldest(sender);
	struct route *route = connection->peer->next_data;

	if (!connection->fast_path.longest_send || !advert_rx_are_known(sender) ||
	    !can_go_whole(lane, connection, advert, size, tag))
		return slow_send(connection, &(struct buffer){ data, size, id, tag }, true,
				 request);
	advert_rx_take_oldest(sender);
	send_whole(lane, connection, data, size, advert, route, request);
	lane_unlock(lane);
	return STATUS_OK;
}

static NEVER_INLINE enum status wait_for_lock(struct connection *connection, void *data,
					      size_t size, int tag, uint64_t id, void **request)
{
	lane_lock(connection->lane);
	return leave_fast_path(connection, data, size, tag, id, request);
}

/*
 * For a message that goes as one write on the next rail in turn. Called with the lock, and returns
 * without it.
 */
static ALWAYS_INLINE enum status fast_send(struct lane *lane, struct connection *connection,
					   void *data, size_t size, int tag, uint64_t id,
					   void **request)
{
	struct sender *sender = sender_of(connection);

	if (unlikely(!advert_rx_are_known(sender)))
		return poll_for_advert(connection, data, size, tag, id, request);

	const struct wire_buffer *advert = advert_rx_oldest(sender);
	struct route *route = connection->peer->next_data;

	KEEP_IN_REGISTER(advert);
	if (!can_go_whole(lane, connection, advert, size, tag))
		return leave_fast_path(connection, data, size, tag, id, request);
	FORGET_LOADS();
	advert_rx_take_oldest(sender);
	send_whole(lane, connection, data, size, advert, route, request);
	lane_unlock(lane);
	return STATUS_OK;
}

/* For any other message that the fast path admits. Called with the lock, and returns without it. */
static ALWAYS_INLINE enum status scheduled_send(struct connection *connection, void *data,
						size_t size, int tag, uint64_t id, void **started)
{
	struct sender *sender = sender_of(connection);
	struct lane *lane = connection->lane;
	const struct wire_buffer *advert = advert_rx_oldest(sender);
	struct mr *mr = connection->fast_path.mr;

	if (unlikely(!advert_rx_are_known(sender)) ||
	    !can_take(lane, connection, advert, size, tag))
		return leave_fast_path(connection, data, size, tag, id, started);
	ASSUME(mr && size <= MAX_MESSAGE);
	advert_rx_take_oldest(sender);

	struct request *request = begin(connection, &(struct buffer){ data, size, id, tag }, mr);

	*started = request;
	sender->start_write(request, advert, true);
	lane_unlock(lane);
	return STATUS_OK;
}

/* An enabled fast path may turn to another region. */
static NEVER_INLINE enum status change_region(struct connection *connection, void *data,
					      size_t size, int tag, uint64_t id, void **request)
{
	struct fast_path *fast_path = &connection->fast_path;
	struct mr *mr = slots_find(&connection->lane->conn.mrs, id);

	if (!mr || !fast_path->longest_send || mr->connection != connection || !mr->region)
		return leave_fast_path(connection, data, size, tag, id, request);
	point_fast_path_at(connection, mr);
	if (!fast_path_admits(fast_path, fast_path->longest_whole_send, data, size, id))
		return leave_fast_path(connection, data, size, tag, id, request);
	return fast_send(connection->lane, connection, data, size, tag, id, request);
}

/* For a message that is too long to go whole, or is in another region. */
static NEVER_INLINE enum status send_any(struct connection *connection, void *data, size_t size,
					 int tag, uint64_t id, void **request)
{
	const struct fast_path *fast_path = &connection->fast_path;

	if (id != fast_path->mr_id)
		return change_region(connection, data, size, tag, id, request);
	if (!fast_path_admits(fast_path, fast_path->longest_send, data, size, id))
		return leave_fast_path(connection, data, size, tag, id, request);
	return scheduled_send(connection, data, size, tag, id, request);
}

/* The fast path takes messages for as long as their adverts are taken in turn. */
enum status transport_send(struct connection *connection, void *data, size_t size, int tag,
			   uint64_t id, void **request)
{
	const struct fast_path *fast_path = &connection->fast_path;
	struct lane *lane = connection->lane;

	if (!lock_try(&lane->lock))
		return wait_for_lock(connection, data, size, tag, id, request);
	if (!fast_path_admits(fast_path, fast_path->longest_whole_send, data, size, id))
		return send_any(connection, data, size, tag, id, request);
	return fast_send(lane, connection, data, size, tag, id, request);
}
