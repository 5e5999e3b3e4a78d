#include "transport/p2p/advert_tx.h"

#include <string.h>

#include "transport/conn/handshake_tx.h"
#include "transport/p2p/eager_rx.h"
#include "transport/p2p/tagged.h"

static bool has_key_slots(const struct receiver *receiver, unsigned int count)
{
	unsigned int idle = 0;

	if (receiver->posted - receiver->arrived + count <= WIRE_KEY_SLOTS)
		return true;
	for (int slot = 0; slot < WIRE_KEY_SLOTS; slot++)
		idle += !receiver->key_slots.buffers[slot];
	return idle >= count;
}

/*
 * Room depends only on this connection's own buffers, so idle receives of another cannot starve it.
 */
static bool has_room(const struct receiver *receiver, unsigned int count)
{
	for (unsigned int nth = 1; nth <= count; nth++)
		if (!advert_tx_ring_takes(receiver, nth))
			return false;
	return has_key_slots(receiver, count);
}

static void give_key_slot(struct key_slots *slots, struct mr *mr)
{
	do
		slots->next = (slots->next + 1) % WIRE_KEY_SLOTS;
	while (slots->buffers[slots->next]);
	mr->key_slot = slots->next;
	slots->mr_ids[slots->next] = mr->id;
}

/* Keys go out once: a sender uses no buffer before it has heard of all earlier ones. */
static void batch_with_memory(struct lane *lane, struct receiver *receiver, struct request *part)
{
	struct mr *mr = part->mr;
	const struct region *region = mr->region;
	struct batch *batch = &receiver->batch;
	bool is_new = receiver->key_slots.mr_ids[mr->key_slot] != mr->id;
	struct wire_buffer *buffer = advert_tx_buffer(lane, receiver, part, part->size, part->tag,
						      (uintptr_t)part->data + region->remote_bias);

	if (is_new)
		give_key_slot(&receiver->key_slots, mr);
	receiver->key_slots.latest = mr->key_slot;
	advert_tx_key_slot(receiver, part, buffer, mr->key_slot);
	if (lane->credit < 0 || part->connection->params.bars_immediates)
		buffer->key_slot |= BUFFER_TAKES_NO_IMMEDIATE;
	if (!is_new)
		return;
	buffer->key_slot |= BUFFER_KEYS_FOLLOW;
	for (int rail = 0; rail < lane->iface_count; rail++, batch->length += sizeof(uint64_t))
		memcpy(&batch->bytes[batch->length], &region->on_rail[rail].key, sizeof(uint64_t));
}

static void batch_without_memory(struct lane *lane, struct receiver *receiver, struct request *part)
{
	advert_tx_buffer(lane, receiver, part, part->size, part->tag, 0);
	part->key_slot = NO_KEY_SLOT;
	receiver->key_slots.buffers[NO_KEY_SLOT]++;
}

static unsigned int batch_count(const struct receiver *receiver)
{
	return (unsigned int)(receiver->posted - receiver->batch.first_number);
}

static void clear_batch(struct receiver *receiver)
{
	receiver->batch.first_number = receiver->posted;
	receiver->batch.length = 0;
}

static void batch_group(struct connection *connection, struct request *group)
{
	struct receiver *receiver = receiver_of(connection);
	struct lane *lane = connection->lane;

	for (struct request *part = group; part; part = part->next) {
		part->state = REQUEST_ADVERTISED;
		if (lane->writes && part->mr)
			batch_with_memory(lane, receiver, part);
		else
			batch_without_memory(lane, receiver, part);
	}
	if (!lane->writes)
		tagged_start(group, receiver->posted - 1);
	else if (receiver->eager.early_count)
		eager_rx_match_early_messages(connection);
}

static ALWAYS_INLINE bool send_batch(struct connection *connection, bool with_whole_number)
{
	struct receiver *receiver = receiver_of(connection);
	struct batch *batch = &receiver->batch;
	struct operation *tx = control_tx_take(connection, WIRE_ADVERT);

	if (unlikely(!tx)) {
		fast_path_disable(&connection->fast_path);
		connection_stall(connection);
		return false;
	}

	struct wire_header *header = (struct wire_header *)tx->body;
	uint32_t length = (uint32_t)sizeof(*header) + batch->length;

	header->count = (uint8_t)batch_count(receiver);
	header->number = (uint16_t)batch->first_number;
	memcpy(tx->body + length, &batch->first_number, sizeof(batch->first_number));
	clear_batch(receiver);
	memcpy(header + 1, batch->bytes, length - sizeof(*header));
	control_tx_send(connection->lane, tx,
			with_whole_number ? wire_add_whole_number(header, length) : length);
	return true;
}

static NEVER_INLINE bool send_rare_batch(struct connection *connection)
{
	if (!connection->is_ending)
		return send_batch(connection, true);
	/*
	 * The buffers stay posted, since even a departed peer may have left an eager message for
	 * them.
	 */
	clear_batch(receiver_of(connection));
	return true;
}

bool advert_tx_send_batch(struct connection *connection)
{
	if (unlikely(connection->params.repeats_adverts || connection->is_ending))
		return send_rare_batch(connection);
	return send_batch(connection, false);
}

/* Returns whether it has put any into the batch. */
static bool batch_waiting_groups(struct connection *connection)
{
	struct receiver *receiver = receiver_of(connection);
	bool progressed = false;

	while (!list_is_empty(&receiver->unadvertised)) {
		struct request *group =
			owner_of(receiver->unadvertised.next, struct request, queue);

		if (batch_count(receiver) + group->sizes > MAX_GROUP) {
			if (!advert_tx_send_batch(connection))
				break;
		} else if (has_room(receiver, group->sizes)) {
			list_remove(&group->queue);
			batch_group(connection, group);
			progressed = true;
		} else {
			connection_stall(connection);
			break;
		}
	}
	return progressed;
}

bool advert_tx_resume(struct connection *connection)
{
	bool progressed = batch_waiting_groups(connection);

	return (receiver_of(connection)->batch.length && advert_tx_send_batch(connection)) ||
	       progressed;
}

/* `mr` is that of the group's first buffer. */
static void enable_fast_path(struct connection *connection, struct mr *mr)
{
	struct receiver *receiver = receiver_of(connection);
	unsigned int slot = receiver->key_slots.latest;

	if (!connection->params.has_fast_path || connection->is_ending ||
	    !list_is_empty(&receiver->unadvertised) ||
	    !list_is_empty(&connection->requests.stalled) || receiver->eager.early_count ||
	    receiver->batch.length >= FULL_BATCH || receiver->key_slots.mr_ids[slot] != mr->id)
		return;
	advert_tx_enable_fast_path(&connection->fast_path, mr);
}

void advert_tx_group(struct connection *connection, struct request *group)
{
	struct receiver *receiver = receiver_of(connection);
	struct mr *mr = group->mr;

	fast_path_disable(&connection->fast_path);
	list_append(&receiver->unadvertised, &group->queue);
	batch_waiting_groups(connection);
	if (receiver->batch.length && advert_tx_batch_is_due(receiver))
		advert_tx_send_batch(connection);
	else if (receiver->batch.length)
		connection_stall(connection);
	if (mr)
		enable_fast_path(connection, mr);
}

void advert_tx_stop(struct connection *connection)
{
	struct receiver *receiver = receiver_of(connection);

	while (!list_is_empty(&receiver->unadvertised))
		list_pop(&receiver->unadvertised);
	clear_batch(receiver);
}
