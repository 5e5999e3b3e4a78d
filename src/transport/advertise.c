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

/* Returns the end of what it wrote. */
static char *describe_group(struct connection *connection, struct request *group, char *end)
{
	struct receiver *receiver = &connection->receiver;
	struct lane *lane = connection->lane;
	bool writes = lane->provider->protocol == PROTOCOL_WRITE;

	list_remove(&group->queue);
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
	if (unlikely(!writes))
		request_start(group, tagged_post_receive);
	return end;
}

/* The oldest waiting group, if it can join an advertisement that has this many buffers. */
static struct request *next_group(const struct connection *connection, unsigned int buffers)
{
	const struct list *groups = &connection->receiver.unadvertised;

	if (list_is_empty(groups))
		return NULL;

	struct request *group = owner_of(groups->next, struct request, queue);

	return buffers + group->unfinished <= MAX_GROUP && has_room(connection, group->unfinished)
		       ? group
		       : NULL;
}

static bool advertise(struct connection *connection)
{
	struct request *group = next_group(connection, 0);
	struct operation *packet = group ? packet_take(connection, WIRE_ADVERT) : NULL;

	if (unlikely(!packet))
		return false;

	struct wire_header *header = (struct wire_header *)packet->body;
	char *end = packet->body + sizeof(*header);

	header->number = (uint16_t)group->number;
	for (; group; group = next_group(connection, header->count)) {
		header->count += group->unfinished;
		end = describe_group(connection, group, end);
	}
	/* Even a departed peer may have left an eager message for these buffers. */
	if (unlikely(connection->is_troubled))
		packet_drop(connection->lane, packet);
	else
		packet_send(connection->lane, packet, (size_t)(end - packet->body));
	if (connection->receiver.early_message)
		eager_match_early_message(connection);
	return true;
}

bool advertise_pending(struct connection *connection)
{
	bool progressed = false;

	while (!list_is_empty(&connection->receiver.unadvertised)) {
		if (!advertise(connection)) {
			connection_stall(connection);
			break;
		}
		progressed = true;
	}
	return progressed;
}

void advertise_soon(struct connection *connection, struct request *group)
{
	struct receiver *receiver = &connection->receiver;

	list_append(&receiver->unadvertised, &group->queue);
	if (receiver->posted - receiver->advertised >= receiver->advertised - receiver->oldest ||
	    receiver->early_message)
		advertise_pending(connection);
	else
		connection_stall(connection);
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
