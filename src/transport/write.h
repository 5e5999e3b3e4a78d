/* The write protocol: the sender puts a message straight into the advertised buffer. */
#ifndef WEFT_TRANSPORT_WRITE_H
#define WEFT_TRANSPORT_WRITE_H

#include "transport/advertise.h"
#include "transport/transfer.h"

/* For a message of any size. */
void write_start(struct request *request, const struct wire_buffer *offer, bool with_immediates);

/* For a send in state WRITING, once its last write has completed. */
void write_follow_with_notice(struct request *request);

/* Stripes are equal runs of whole lines. The last may be shorter, and there may be fewer. */
static inline uint32_t write_stripe_length(uint32_t size, uint32_t stripes)
{
	return ROUND_UP(DIV_ROUND_UP(size, stripes), ORDERED_LINE);
}

/* The longest message that goes as one write. */
uint32_t write_longest_whole(const struct connection *connection);

static inline struct remote_buffer write_target(const struct connection *connection,
						const struct route *route, unsigned int key_slot,
						uint64_t address)
{
	return (struct remote_buffer){
		route->address, address,
		connection->sender.keys[key_slot].of_rail[route->remote_rail]
	};
}

void write_retry_whole(struct operation *operation, int error);

/*
 * For a message that the shortcut admits, to the offer just before the oldest. The caller has seen
 * that the peer's next route has room. The request needs only its first cache line.
 */
static ALWAYS_INLINE void write_whole(struct lane *lane, struct connection *connection,
				      struct request *request, struct iovec bytes,
				      const struct wire_buffer *offer, struct route *route)
{
	request->moved = (uint32_t)bytes.iov_len;
	connection->peer->next_data = route->next;
	tally_add(&route->endpoint->sent, bytes.iov_len); /* Here both are at hand. */

	struct operation *operation = transfer_begin(lane, request, route, OPERATION_TRANSFER);
	struct local_buffer source = { bytes,
				       connection->shortcut.on_rail[route->rail].descriptor };
	uint64_t immediate = immediate_pack((struct immediate){
		.cookie = wire_cookie(offer), .stripes = 1, .length = (uint32_t)bytes.iov_len });
	int error = post_write(route->endpoint, source,
			       write_target(connection, route, offer->key_slot, offer->address),
			       &immediate, &operation->context);

	/* Its completion notes the post, where that costs less. A refused one goes the long way. */
	if (unlikely(error))
		write_retry_whole(operation, error);
}

static ALWAYS_INLINE void write_finish_receive(struct lane *lane, struct request *part)
{
	advertise_fill(lane, part);
	request_finish(part);
}

static ALWAYS_INLINE void write_receive_stripe(struct lane *lane, uint8_t rail_bit, uint32_t bits,
					       size_t length)
{
	struct immediate immediate = immediate_unpack(bits);
	struct request *part = request_of_cookie(lane, immediate.cookie);

	/* Late or repeated. */
	if (unlikely(!part || immediate.epoch || (part->seen_stripes >> immediate.stripe & 1)))
		return;
	if (!part->stripes)
		part->stripes = (uint8_t)immediate.stripes;
	if (unlikely(immediate.stripe >= immediate.stripes || part->stripes != immediate.stripes ||
		     length > part->size - part->moved)) {
		connection_fail_violation(part->connection, "a write that does not fit its buffer");
		return;
	}
	part->seen_stripes |= 1u << immediate.stripe;
	part->rails |= rail_bit;
	part->moved += (uint32_t)length;
	if (++part->stripes_arrived == immediate.stripes)
		write_finish_receive(lane, part);
}

/* `length` is the completion's, which counts only where the immediate has none. */
static ALWAYS_INLINE void write_receive_immediate(struct lane *lane, struct port *port,
						  uint64_t bits, size_t length)
{
	if (unlikely(!lane->reads_length_from_completion)) {
		if (!lane->writes)
			return;
		length = immediate_unpack(bits).length;
	}

	tally_add(&port->received, length);

	/* Only the immediate of a message in one stripe has nothing above its cookie. */
	struct request *part = request_of_cookie(lane, (uint32_t)bits);

	if (unlikely(!part || part->stripes || length - 1 >= part->size)) {
		write_receive_stripe(lane, port->rail_bit, (uint32_t)bits, length);
		return;
	}
	ASSUME(part->handle);
	part->rails = port->rail_bit;
	part->moved = (uint32_t)length;
	write_finish_receive(lane, part);
}

/* The sender says that plain writes through those rails have put its message in the buffer. */
void write_take_notice(struct request *part, uint32_t size, uint8_t rails);
void write_receive_filled(struct connection *connection, const void *message, size_t length);

#endif
