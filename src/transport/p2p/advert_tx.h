/*
 * The receiver's side of matching: telling the sender where its messages go.
 *
 * A buffer counts as advertised once it is in its connection's batch. The batch leaves at once,
 * unless the sender has another buffer to go on with. Then it leaves by the lane's next poll, so
 * that receives posted in a row share one message.
 */
#ifndef WEFT_TRANSPORT_P2P_ADVERT_TX_H
#define WEFT_TRANSPORT_P2P_ADVERT_TX_H

#include "transport/p2p/receiver.h"

enum {
	NO_KEY_SLOT = WIRE_KEY_SLOTS,
	/* NCCL keeps 8 receives open. With one advertised and 7 in the batch, it posts no more. */
	FULL_BATCH = 7 * sizeof(struct wire_buffer),
};

/* The slow path: advertises a receive or a group, now or once there is room. */
void advert_tx_group(struct connection *connection, struct request *group);

/* Advertises all that waits, in order, and stalls the connection if some has to wait on. */
bool advert_tx_resume(struct connection *connection);

/* Sends the batch. If there is no tx buffer, it stalls the connection and returns false. */
bool advert_tx_send_batch(struct connection *connection);

/* Forgets all that has not left. */
void advert_tx_stop(struct connection *connection);

/*
 * Whether the ring has room for an nth further buffer. A window's worth of places stays free, since
 * eager messages may fill that many buffers before the sender has seen their adverts.
 */
static inline bool advert_tx_ring_takes(const struct receiver *receiver, unsigned int nth)
{
	return !receiver->ring[(receiver->posted + nth + WIRE_EAGER_WINDOW - 1) % WIRE_RING];
}

static inline bool advert_tx_has_plenty(const struct lane *lane, const struct receiver *receiver)
{
	return likely(advert_tx_ring_takes(receiver, 1) &&
		      lane->credit >= receiver->credit_per_buffer);
}

/* Takes credit and a place in the ring. Returns its entry in the batch, with key slot 0. */
static ALWAYS_INLINE struct wire_buffer *advert_tx_buffer(struct lane *lane,
							  struct receiver *receiver,
							  struct request *part, uint32_t size,
							  int32_t tag, uint64_t address)
{
	struct batch *batch = &receiver->batch;
	struct wire_buffer *buffer = (struct wire_buffer *)&batch->bytes[batch->length];

	batch->length += sizeof(*buffer);
	buffer->address = address;
	buffer->size = size;
	buffer->tag = tag;
	part->generation++;
	buffer->cookie_and_slot = request_cookie(lane, part);
	lane->credit -= receiver->credit_per_buffer;

	unsigned int place = receiver->posted++ % WIRE_RING;

	receiver->ring[place] = part;
	part->place = (uint8_t)place;
	return buffer;
}

static inline void advert_tx_key_slot(struct receiver *receiver, struct request *part,
				      struct wire_buffer *buffer, uint8_t slot)
{
	buffer->key_slot = part->key_slot = slot;
	receiver->key_slots.buffers[slot]++;
}

/* Enables the fast path for receives into this region. Its keys must be in the latest key slot. */
static inline void advert_tx_enable_fast_path(struct fast_path *fast_path, struct mr *mr)
{
	fast_path->remote_bias = mr->region->remote_bias;
	fast_path->longest_receive =
		fast_path_enable(fast_path, mr, mr->id, mr->region, MAX_MESSAGE);
}

/* It is due when it is full, or when the sender has no other buffer to go on with. */
static inline bool advert_tx_batch_is_due(const struct receiver *receiver)
{
	return receiver->batch.length >= FULL_BATCH ||
	       receiver->arrived >= receiver->batch.first_number;
}

#endif
