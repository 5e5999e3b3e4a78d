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
	FULL_DRAFT = 7 * sizeof(struct wire_buffer),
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

static inline bool advertise_has_plenty(const struct lane *lane, const struct receiver *receiver)
{
	return likely(advertise_window_takes(receiver, 1) &&
		      lane->credit >= receiver->credit_per_buffer);
}

/* Takes credit and a place in the window. Returns its entry in the draft, with key slot 0. */
static ALWAYS_INLINE struct wire_buffer *advertise_buffer(struct lane *lane,
							  struct receiver *receiver,
							  struct request *part, uint32_t size,
							  int32_t tag, uint64_t address)
{
	struct draft *draft = &receiver->draft;
	struct wire_buffer *buffer = (struct wire_buffer *)&draft->bytes[draft->length];

	draft->length += sizeof(*buffer);
	buffer->address = address;
	buffer->size = size;
	buffer->tag = tag;
	part->generation++;
	buffer->cookie_and_slot = request_cookie(lane, part);
	lane->credit -= receiver->credit_per_buffer;

	unsigned int place = receiver->posted++ % WIRE_WINDOW;

	receiver->window[place] = part;
	part->place = (uint8_t)place;
	return buffer;
}

static inline void advertise_key_slot(struct receiver *receiver, struct request *part,
				      struct wire_buffer *buffer, uint8_t slot)
{
	buffer->key_slot = part->key_slot = slot;
	receiver->key_slots.buffers[slot]++;
}

/* Opens it. The handle's is the latest key slot. */
static inline void advertise_aim_shortcut(struct shortcut *shortcut, struct handle *handle)
{
	shortcut->remote_bias = handle->region->remote_bias;
	shortcut->longest_receive =
		shortcut_aim(shortcut, handle, handle->id, handle->region, MAX_MESSAGE);
}

static inline bool advertise_draft_is_due(const struct receiver *receiver)
{
	return receiver->draft.length >= FULL_DRAFT ||
	       receiver->arrived >= receiver->draft.first_number;
}

/* The buffer waits no longer. Gives back what advertise_buffer took. */
static inline void advertise_withdraw(struct lane *lane, struct request *part)
{
	struct receiver *receiver = &part->connection->receiver;
	size_t key_slot = part->key_slot;

	lane->credit += receiver->credit_per_buffer;
	receiver->window[part->place] = NULL;
	receiver->key_slots.buffers[key_slot]--;
}

/* The same, because its message has arrived. */
static inline void advertise_fill(struct lane *lane, struct request *part)
{
	struct receiver *receiver = &part->connection->receiver;

	advertise_withdraw(lane, part);
	receiver->arrived++;
}

/* Whether the peer may yet write into this buffer. */
static inline bool advertise_invites_write(const struct request *part)
{
	const struct connection *connection = part->connection;

	return part->state == REQUEST_ADVERTISED && part->handle && !connection->peer_is_quiet &&
	       connection->lane->writes;
}

#endif
