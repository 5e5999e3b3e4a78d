/*
 * The receiver's side of matching: telling the sender where its messages go.
 *
 * A buffer counts as advertised once it is in its connection's draft. The draft leaves at once,
 * unless the sender has another buffer to go on with. Then it leaves by the lane's next poll, so
 * that receives posted in a row share one message.
 */
#ifndef WEFT_TRANSPORT_ADVERTISE_H
#define WEFT_TRANSPORT_ADVERTISE_H

#include "transport/request.h"

enum {
	NO_KEY_SLOT = WIRE_KEY_SLOTS,
	/* NCCL keeps 8 receives open. With one out and these in the draft, it posts no further. */
	FULL_DRAFT = 7,
};

/* For any group. */
void advertise_group(struct connection *connection, struct request *group);

/* Advertises all that waits, in order, and stalls the connection if some has to wait on. */
bool advertise_pending(struct connection *connection);

/* Stalls the connection if there is no packet, and then returns false. */
bool advertise_send_draft(struct connection *connection);

/* Forgets all that has not left. */
void advertise_stop(struct connection *connection);

/* An eager message may fill a buffer before the sender has seen it, so one place stays free. */
static inline bool advertise_window_takes(const struct receiver *receiver, unsigned int nth)
{
	return !receiver->window[(receiver->posted + nth) % WIRE_WINDOW];
}

/* Whether one buffer of this handle needs nothing that is scarce, nor keys. */
static inline bool advertise_is_simple(const struct lane *lane, const struct receiver *receiver,
				       const struct handle *handle)
{
	return likely(advertise_window_takes(receiver, 1) &&
		      lane->credit - receiver->credit_per_buffer >= lane->kept_credit &&
		      receiver->key_slots.handle[handle->key_slot] == handle->id &&
		      receiver->key_slots.is_confirmed[handle->key_slot]);
}

/* Takes a place in the window, credit and a share of the key slot. Returns its entry in the draft.
 */
static ALWAYS_INLINE struct wire_buffer *advertise_buffer(struct lane *lane,
							  struct receiver *receiver,
							  struct request *part,
							  unsigned int key_slot, uint64_t address)
{
	struct draft *draft = &receiver->draft;
	struct wire_buffer *buffer = (struct wire_buffer *)&draft->bytes[draft->length];
	struct wire_buffer entry = { .address = address, .size = part->size, .tag = part->tag };
	unsigned int place = receiver->posted++ % WIRE_WINDOW;

	lane->credit -= receiver->credit_per_buffer;
	receiver->window[place] = part;
	draft->length += sizeof(*buffer);
	draft->count++;
	receiver->key_slots.buffers[key_slot]++;
	part->state = REQUEST_ADVERTISED;
	part->key_slot = (uint8_t)key_slot;
	part->place = (uint8_t)place;
	part->generation++;
	entry.cookie = request_cookie(lane, part);
	entry.key_slot = key_slot % WIRE_KEY_SLOTS;
	*buffer = entry;
	return buffer;
}

static inline bool advertise_draft_is_due(const struct receiver *receiver)
{
	return receiver->draft.count >= FULL_DRAFT ||
	       receiver->draft.count >= (uint32_t)(receiver->posted - receiver->arrived);
}

/* The buffer waits no longer. Gives back what advertise_buffer took. */
static inline void advertise_withdraw(struct lane *lane, struct request *part)
{
	struct receiver *receiver = &part->connection->receiver;

	lane->credit += receiver->credit_per_buffer;
	receiver->window[part->place] = NULL;
	receiver->key_slots.buffers[part->key_slot]--;
}

/* The same, because its message has arrived. */
static inline void advertise_fill(struct lane *lane, struct request *part)
{
	part->connection->receiver.arrived++;
	advertise_withdraw(lane, part);
}

/* Whether the peer may yet write into this buffer. */
static inline bool advertise_invites_write(const struct request *part)
{
	const struct connection *connection = part->connection;

	return part->state == REQUEST_ADVERTISED && part->handle && !connection->peer_is_quiet &&
	       connection->lane->writes;
}

#endif
