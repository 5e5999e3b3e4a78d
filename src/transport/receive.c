#include "base/log.h"
#include "transport/advertise.h"
#include "transport/progress.h"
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
		part->number = connection->receiver.posted++;
	}
	first->unfinished = (uint8_t)count;
	connection->requests++;
	return first;
}

static struct request *try_to_receive(struct connection *connection, const struct buffer *buffers,
				      struct handle *const *handles, int count)
{
	struct lane *lane = connection->lane;

	if (unlikely(connection->requests >= MAX_REQUESTS_PER_CONNECTION ||
		     !requests_have_room(lane, (uint32_t)count, MAX_REQUESTS_BEFORE_RECEIVE))) {
		lane_poll(lane); /* NCCL may make no other call. */
		return NULL;
	}

	struct request *group = make_group(connection, buffers, handles, count);

	if (lane->provider->protocol == PROTOCOL_TAGGED)
		group->tag = 0; /* No connection is shared, so tags tell nothing apart. */
	if (connection->uses_adverts)
		advertise_soon(connection, group);
	else
		request_start(group, tagged_post_receive);
	return group;
}

enum status transport_receive(struct connection *connection, const struct buffer *buffers,
			      int count, struct request **request)
{
	struct handle *handles[MAX_GROUP];
	enum status status = STATUS_OK;

	assert(count >= 1 && count <= MAX_GROUP);
	*request = NULL;
	if (unlikely(connection->is_sender)) {
		log_warn("cannot receive: this is the sending end of the connection.");
		return STATUS_ARGUMENT;
	}
	lane_lock(connection->lane);
	for (int i = 0; i < count && !status; i++)
		status = handle_resolve(connection, &buffers[i], &handles[i]);
	if (likely(!status && !connection->has_failed))
		*request = try_to_receive(connection, buffers, handles, count);
	else if (!status)
		status = connection_report(connection);
	lane_unlock(connection->lane);
	return status;
}
