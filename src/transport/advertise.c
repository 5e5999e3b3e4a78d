#include "transport/advertise.h"

#include <string.h>

#include "transport/eager.h"
#include "transport/packet.h"
#include "transport/tagged.h"

enum { NO_KEY_SLOT = WIRE_KEY_SLOTS };

/* An eager message may fill a buffer before the sender has seen it, so one place stays free. */
enum { WINDOW = WIRE_WINDOW - 1 };

static bool has_room(const struct connection *connection, unsigned int count)
{
	const struct receiver *receiver = &connection->receiver;
	const struct lane *lane = connection->lane;
	/* Half the credit is kept for connections with nothing out, which all else may wait for. */
	int32_t kept = receiver->advertised != receiver->oldest ? lane->max_credit / 2 : 0;

	return receiver->advertised + count - receiver->oldest <= WINDOW &&
	       receiver->busy_key_slots + count <= WIRE_KEY_SLOTS &&
	       (lane->credit - kept >= (int32_t)count * receiver->credit_per_buffer ||
		lane->credit == lane->max_credit);
}

static unsigned int take_key_slot(struct receiver *receiver, struct handle *handle)
{
	if (unlikely(receiver->key_slots[handle->key_slot].handle != handle->id)) {
		do
			receiver->next_key_slot = (receiver->next_key_slot + 1) % WIRE_KEY_SLOTS;
		while (receiver->key_slots[receiver->next_key_slot].buffers);
		handle->key_slot = (uint8_t)receiver->next_key_slot;
		receiver->key_slots[handle->key_slot] = (struct key_slot){ .handle = handle->id };
	}
	receiver->busy_key_slots += receiver->key_slots[handle->key_slot].buffers++ == 0;
	return handle->key_slot;
}

/* Returns the end of what it wrote. */
static char *describe_target(struct connection *connection, struct request *part,
			     struct wire_buffer *buffer)
{
	struct receiver *receiver = &connection->receiver;
	const struct region *region = part->handle->region;
	char *end = (char *)(buffer + 1);

	part->key_slot = (uint8_t)take_key_slot(receiver, part->handle);
	buffer->address = (uintptr_t)part->data + region->remote_bias;
	buffer->key_slot = part->key_slot;
	if (likely(receiver->key_slots[part->key_slot].is_confirmed))
		return end;
	buffer->key_slot |= BUFFER_KEYS_FOLLOW;
	for (int rail = 0; rail < connection->lane->port_count; rail++, end += sizeof(uint64_t))
		memcpy(end, &region->on_rail[rail].key, sizeof(uint64_t));
	return end;
}

static size_t write_advert(struct connection *connection, struct request *group, char *body)
{
	struct receiver *receiver = &connection->receiver;
	struct wire_header *header = (struct wire_header *)body;
	struct lane *lane = connection->lane;
	bool writes = lane->provider->protocol == PROTOCOL_WRITE;
	char *end = body + sizeof(*header);

	header->count = group->unfinished;
	header->number = (uint16_t)group->number;
	for (struct request *part = group; part; part = part->next) {
		struct wire_buffer *buffer = (struct wire_buffer *)end;

		*buffer = (struct wire_buffer){
			.size = part->size,
			.tag = part->tag,
			.cookie = request_cookie(lane, part),
		};
		part->state = REQUEST_ADVERTISED;
		part->key_slot = NO_KEY_SLOT;
		end = writes && part->handle ? describe_target(connection, part, buffer)
					     : end + sizeof(*buffer);
		receiver->window[receiver->advertised++ % WIRE_WINDOW] = part;
		lane->credit -= receiver->credit_per_buffer;
	}
	return (size_t)(end - body);
}

static bool advertise(struct connection *connection, struct request *group)
{
	struct lane *lane = connection->lane;
	struct operation *packet = has_room(connection, group->unfinished)
					   ? packet_take(connection, WIRE_ADVERT)
					   : NULL;

	if (unlikely(!packet))
		return false;
	list_remove(&group->queue);

	size_t length = write_advert(connection, group, packet->body);

	if (unlikely(lane->provider->protocol == PROTOCOL_TAGGED))
		request_start(group, tagged_post_receive);
	/* Even a departed peer may have left an eager message for this group. */
	if (unlikely(connection->is_troubled))
		packet_drop(lane, packet);
	else
		packet_send(lane, packet, length);
	if (connection->receiver.early_message)
		eager_match_early_message(connection);
	return true;
}

bool advertise_pending(struct connection *connection)
{
	struct list *groups = &connection->receiver.unadvertised;
	bool progressed = false;

	while (!list_is_empty(groups)) {
		if (!advertise(connection, owner_of(groups->next, struct request, queue))) {
			connection_stall(connection);
			break;
		}
		progressed = true;
	}
	return progressed;
}

void advertise_withdraw(struct request *part)
{
	struct connection *connection = part->connection;
	struct receiver *receiver = &connection->receiver;

	receiver->window[part->number % WIRE_WINDOW] = NULL;
	while (receiver->oldest != receiver->advertised &&
	       !receiver->window[receiver->oldest % WIRE_WINDOW])
		receiver->oldest++;
	connection->lane->credit += receiver->credit_per_buffer;
	if (part->key_slot != NO_KEY_SLOT)
		receiver->busy_key_slots -= --receiver->key_slots[part->key_slot].buffers == 0;
}
