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
	struct request *request = request_take(connection, REQUEST_SEND, buffer, handle);

	request->number = connection->sender.started++;
	connection->requests++;
	return request;
}

static struct request *send_to_offer(struct connection *connection, const struct buffer *buffer,
				     struct handle *handle, const struct offer *offer)
{
	struct request *request = begin(connection, buffer, handle);

	if (unlikely(request->size > offer->size)) {
		connection_note_truncation(connection, offer->size);
		request->size = offer->size;
	}
	if (likely(connection->lane->provider->protocol == PROTOCOL_WRITE))
		write_start(request, offer);
	else
		request_start(request, tagged_post_send);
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
	int32_t tag = lane->provider->protocol == PROTOCOL_WRITE ? buffer->tag : 0;

	if (unlikely(connection->requests >= MAX_REQUESTS_PER_CONNECTION ||
		     !requests_have_room(lane, 1, MAX_REQUESTS_BEFORE_SEND))) {
		lane_poll(lane);
		return NULL;
	}
	if (!connection->uses_adverts) {
		struct request *request = begin(connection, buffer, handle);

		request_start(request, tagged_post_send);
		return request;
	}

	const struct offer *offer = offers_take_for(&connection->sender, tag);

	if (!offer) {
		lane_poll(lane);
		if (unlikely(connection->is_troubled))
			return NULL;
		offer = offers_take_for(&connection->sender, tag);
	}
	return offer ? send_to_offer(connection, buffer, handle, offer)
		     : send_eagerly(connection, buffer, handle);
}

enum status transport_send(struct connection *connection, const struct buffer *buffer,
			   struct request **request)
{
	struct handle *handle;

	*request = NULL;
	if (unlikely(!connection->is_sender || buffer->size > MAX_MESSAGE)) {
		log_warn("cannot send %zu bytes: %s.", buffer->size,
			 connection->is_sender ? "a message is limited to 1 GiB"
					       : "this is the receiving end of the connection");
		return STATUS_ARGUMENT;
	}
	lane_lock(connection->lane);

	enum status status = handle_resolve(connection, buffer, &handle);

	if (likely(!status && !connection->is_troubled))
		*request = try_to_send(connection, buffer, handle);
	else if (!status)
		status = connection_report(connection);
	lane_unlock(connection->lane);
	return status;
}
