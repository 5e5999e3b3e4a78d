#include "transport/advertise.h"

#include <string.h>

#include "transport/eager.h"
#include "transport/packet.h"
#include "transport/tagged.h"

static bool has_key_slots(const struct receiver *receiver, unsigned int count)
{
	unsigned int idle = 0;

	if (receiver->posted - receiver->arrived + count <= WIRE_KEY_SLOTS)
		return true;
	for (int slot = 0; slot < WIRE_KEY_SLOTS; slot++)
		idle += !receiver->key_slots.buffers[slot];
	return idle >= count;
}

/* Only the connection's own traffic can make room, so only that may have taken it. */
static bool has_room(const struct receiver *receiver, unsigned int count)
{
	for (unsigned int nth = 1; nth <= count; nth++)
		if (!advertise_window_takes(receiver, nth))
			return false;
	return has_key_slots(receiver, count);
}

static void give_key_slot(struct key_slots *slots, struct handle *handle)
{
	do
		slots->next = (slots->next + 1) % WIRE_KEY_SLOTS;
	while (slots->buffers[slots->next]);
	handle->key_slot = slots->next;
	slots->handle[slots->next] = handle->id;
}

/* Keys go out once: a sender uses no buffer before it has heard of all earlier ones. */
static void draft_target(struct lane *lane, struct receiver *receiver, struct request *part)
{
	struct handle *handle = part->handle;
	const struct region *region = handle->region;
	struct draft *draft = &receiver->draft;
	bool is_new = receiver->key_slots.handle[handle->key_slot] != handle->id;
	struct wire_buffer *buffer = advertise_buffer(lane, receiver, part, part->size, part->tag,
						      (uintptr_t)part->data + region->remote_bias);

	if (is_new)
		give_key_slot(&receiver->key_slots, handle);
	receiver->key_slots.latest = handle->key_slot;
	advertise_key_slot(receiver, part, buffer, handle->key_slot);
	if (lane->credit < 0 || part->connection->bars_immediates)
		buffer->key_slot |= BUFFER_TAKES_NO_IMMEDIATE;
	if (!is_new)
		return;
	buffer->key_slot |= BUFFER_KEYS_FOLLOW;
	for (int rail = 0; rail < lane->port_count; rail++, draft->length += sizeof(uint64_t))
		memcpy(&draft->bytes[draft->length], &region->on_rail[rail].key, sizeof(uint64_t));
}

static void draft_without_memory(struct lane *lane, struct receiver *receiver, struct request *part)
{
	advertise_buffer(lane, receiver, part, part->size, part->tag, 0);
	part->key_slot = NO_KEY_SLOT;
	receiver->key_slots.buffers[NO_KEY_SLOT]++;
}

static unsigned int draft_count(const struct receiver *receiver)
{
	return (unsigned int)(receiver->posted - receiver->draft.first_number);
}

static void clear_draft(struct receiver *receiver)
{
	receiver->draft.first_number = receiver->posted;
	receiver->draft.length = 0;
}

static void draft_group(struct connection *connection, struct request *group)
{
	struct receiver *receiver = &connection->receiver;
	struct lane *lane = connection->lane;

	for (struct request *part = group; part; part = part->next) {
		part->state = REQUEST_ADVERTISED;
		if (lane->writes && part->handle)
			draft_target(lane, receiver, part);
		else
			draft_without_memory(lane, receiver, part);
	}
	if (!lane->writes)
		tagged_start(group, receiver->posted - 1);
	else if (receiver->early_message)
		eager_match_early_message(connection);
}

static ALWAYS_INLINE bool send_draft(struct connection *connection, bool with_whole_number)
{
	struct receiver *receiver = &connection->receiver;
	struct draft *draft = &receiver->draft;
	struct operation *packet = packet_take(connection, WIRE_ADVERT);

	if (unlikely(!packet)) {
		shortcut_close(&connection->shortcut);
		connection_stall(connection);
		return false;
	}

	struct wire_header *header = (struct wire_header *)packet->body;
	uint32_t length = (uint32_t)sizeof(*header) + draft->length;

	header->count = (uint8_t)draft_count(receiver);
	header->number = (uint16_t)draft->first_number;
	memcpy(packet->body + length, &draft->first_number, sizeof(draft->first_number));
	clear_draft(receiver);
	memcpy(header + 1, draft->bytes, length - sizeof(*header));
	packet_send(connection->lane, packet,
		    with_whole_number ? wire_add_whole_number(header, length) : length);
	return true;
}

static NEVER_INLINE bool send_rare_draft(struct connection *connection)
{
	if (!connection->is_troubled)
		return send_draft(connection, true);
	/* Even a departed peer may have left an eager message for the buffers, so they do wait. */
	clear_draft(&connection->receiver);
	return true;
}

bool advertise_send_draft(struct connection *connection)
{
	if (unlikely(connection->fails_over || connection->is_troubled))
		return send_rare_draft(connection);
	return send_draft(connection, false);
}

/* Returns whether it has drafted any. */
static bool draft_waiting_groups(struct connection *connection)
{
	struct receiver *receiver = &connection->receiver;
	bool progressed = false;

	while (!list_is_empty(&receiver->unadvertised)) {
		struct request *group =
			owner_of(receiver->unadvertised.next, struct request, queue);

		if (draft_count(receiver) + group->sizes > MAX_GROUP) {
			if (!advertise_send_draft(connection))
				break;
		} else if (has_room(receiver, group->sizes)) {
			list_remove(&group->queue);
			draft_group(connection, group);
			progressed = true;
		} else {
			connection_stall(connection);
			break;
		}
	}
	return progressed;
}

bool advertise_pending(struct connection *connection)
{
	bool progressed = draft_waiting_groups(connection);

	return (connection->receiver.draft.length && advertise_send_draft(connection)) ||
	       progressed;
}

/* The handle is that of the group's first buffer. */
static void open_shortcut(struct connection *connection, struct handle *handle)
{
	struct receiver *receiver = &connection->receiver;
	unsigned int slot = receiver->key_slots.latest;

	if (connection->fails_over || connection->is_troubled || connection->bars_immediates ||
	    !list_is_empty(&receiver->unadvertised) ||
	    !list_is_empty(&connection->stalled_requests) || receiver->early_message ||
	    receiver->draft.length >= FULL_DRAFT || receiver->key_slots.handle[slot] != handle->id)
		return;
	advertise_aim_shortcut(&connection->shortcut, handle);
}

void advertise_group(struct connection *connection, struct request *group)
{
	struct receiver *receiver = &connection->receiver;
	struct handle *handle = group->handle;

	shortcut_close(&connection->shortcut);
	list_append(&receiver->unadvertised, &group->queue);
	draft_waiting_groups(connection);
	if (receiver->draft.length && advertise_draft_is_due(receiver))
		advertise_send_draft(connection);
	else if (receiver->draft.length)
		connection_stall(connection);
	if (handle)
		open_shortcut(connection, handle);
}

void advertise_stop(struct connection *connection)
{
	struct receiver *receiver = &connection->receiver;

	while (!list_is_empty(&receiver->unadvertised))
		list_pop(&receiver->unadvertised);
	clear_draft(receiver);
}
