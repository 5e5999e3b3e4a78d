/* The write protocol: the sender puts a message straight into the advertised buffer. */
#ifndef WEFT_TRANSPORT_P2P_WRITE_H
#define WEFT_TRANSPORT_P2P_WRITE_H

#include "transport/conn/errors.h"
#include "transport/p2p/advert_ring.h"
#include "transport/p2p/eager_rx.h"
#include "transport/p2p/sender.h"

/* The slow path: cuts a message of any size into stripes, and posts them. */
void write_start(struct request *request, const struct wire_buffer *advert, bool with_immediates);

/* Has FILLED sent, once the last plain write of a send has completed. */
void write_queue_filled(struct request *request);

/* Stripes are equal runs of whole lines. The last may be shorter, and there may be fewer. */
static inline uint32_t write_stripe_length(uint32_t size, uint32_t stripes)
{
	return ROUND_UP(DIV_ROUND_UP(size, stripes), ORDERED_LINE);
}

/* The longest message that needs no scheduling, and so may go by write_whole. */
uint32_t write_longest_whole(const struct connection *connection);

static inline struct remote_buffer write_target(const struct connection *connection,
						const struct route *route, unsigned int key_slot,
						uint64_t address)
{
	return (struct remote_buffer){
		route->address, address,
		sender_of(connection)->keys[key_slot].of_rail[route->remote_rail]
	};
}

/* Moves a send to the slow path, after its post on the fast path has failed or was refused. */
void write_retry_whole(struct operation *operation, int error);

/*
 * The fast path: posts a message as one write, into the buffer that was just taken. The caller has
 * checked that the route has room. Only the request's first cache line is filled in.
 */
static ALWAYS_INLINE void write_whole(struct lane *lane, struct connection *connection,
				      struct request *request, struct iovec bytes,
				      const struct wire_buffer *advert, struct route *route)
{
	request->moved = (uint32_t)bytes.iov_len;
	connection->peer->next_data = route->next;
	tally_add(&route->endpoint->sent, bytes.iov_len);

	struct operation *operation = transfer_begin(lane, request, route, OPERATION_TRANSFER);
	struct local_buffer source = { bytes,
				       connection->fast_path.on_rail[route->rail].descriptor };
	uint64_t immediate = immediate_pack((struct immediate){
		.cookie = wire_cookie(advert), .stripes = 1, .length = (uint32_t)bytes.iov_len });
	int error = post_write(route->endpoint, source,
			       write_target(connection, route, advert->key_slot, advert->address),
			       &immediate, &operation->context);

	/* route_note_post is left to the completion, where it costs less. */
	if (unlikely(error))
		write_retry_whole(operation, error);
}

static ALWAYS_INLINE void write_finish_receive(struct lane *lane, struct request *part)
{
	advert_ring_fill(lane, part);
	request_finish(part);
}

static ALWAYS_INLINE void write_receive_stripe(struct lane *lane, uint8_t rail_bit, uint32_t bits,
					       size_t length)
{
	struct immediate immediate = immediate_unpack(bits);
	struct request *part = request_of_cookie(lane, immediate.cookie);

	/* Late or repeated. */
	if (unlikely(!part || bits & IMMEDIATE_RESERVED ||
		     (part->seen_stripes >> immediate.stripe & 1)))
		return;
	if (unlikely(part->rx)) {
		part->rails |= rail_bit;
		eager_rx_note_copy(part, COPY_IMMEDIATE);
		return;
	}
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
	if ((part->seen_stripes + 1u) >> immediate.stripes)
		write_finish_receive(lane, part);
}

/* `length` is the completion's, which counts only where the immediate has none. */
static ALWAYS_INLINE void write_receive_immediate(struct lane *lane, struct iface *iface,
						  uint64_t bits, size_t length)
{
	if (unlikely(!lane->reads_length_from_completion)) {
		if (!lane->writes)
			return;
		length = immediate_unpack(bits).length;
	}

	tally_add(&iface->received, length);

	/* Only the immediate of a message in one stripe has nothing above its cookie. */
	struct request *part = request_of_cookie(lane, (uint32_t)bits);

	if (unlikely(!part || part->stripes || length - 1 >= part->size)) {
		write_receive_stripe(lane, iface->rail_bit, (uint32_t)bits, length);
		return;
	}
	ASSUME(part->mr);
	part->rails = iface->rail_bit;
	part->moved = (uint32_t)length;
	write_finish_receive(lane, part);
}

/* The sender says that plain writes through those rails have put its message in the buffer. */
void write_finish_plain(struct request *part, uint32_t size, uint8_t rails);
void write_receive_filled(struct connection *connection, const void *message, size_t length);

#endif
