/* The receiving end of a connection. */
#ifndef WEFT_TRANSPORT_P2P_RECEIVER_H
#define WEFT_TRANSPORT_P2P_RECEIVER_H

#include "transport/conn/request.h"

/*
 * A region's keys are sent once, and the sender keeps them in a slot that later adverts name. One
 * more slot counts the buffers that need no keys.
 */
struct key_slots {
	uint8_t buffers[WIRE_KEY_SLOTS + 1]; /* how many advertised buffers name each slot */
	uint8_t next;                        /* where the search for an idle one starts */
	uint8_t latest;                      /* the slot of the buffer that was advertised last */
	uint64_t mr_ids[WIRE_KEY_SLOTS];
};

/* The buffers of the next advert, as they will go on the wire. */
struct batch {
	uint64_t first_number;
	uint32_t length;
	char bytes[WIRE_MAX_BUFFERS];
};

struct receiver {
	struct connection connection;
	/*
	 * Counts of buffers. Where there are adverts, a buffer gets its number when it is
	 * advertised.
	 */
	uint64_t posted, arrived;
	int32_t credit_per_buffer;
	struct key_slots key_slots;
	struct batch batch;
	struct request *ring[WIRE_RING]; /* the advertised buffers that still wait, by number */
	struct list unadvertised;        /* groups, oldest first */
	/* Owned by p2p/eager_rx.c. The lists hold rx buffers, in the order of sending. */
	struct {
		uint64_t received;       /* in turn */
		struct list early;       /* those of them whose receive is not yet posted */
		struct list out_of_turn; /* that have overtaken an earlier message */
		unsigned int early_count;
	} eager;
	request_poster post_copy; /* of an eager message, by the NIC */
	uint8_t flushing_rails;
	unsigned int flushes, finished_flushes;
	/*
	 * What a flush reads through if no rail is known to have written, and how it posts its
	 * reads.
	 */
	uint8_t default_flush_rails;
	request_poster post_flush;
};

static inline struct receiver *receiver_of(const struct connection *connection)
{
	return (struct receiver *)(uintptr_t)connection;
}

/*
 * A cookie is the peer's name for a receive buffer: its place in the pool, and which use of that
 * place it is.
 */
static inline uint32_t request_cookie(const struct lane *lane, const struct request *request)
{
	uint32_t offset = (uint32_t)((const char *)request - lane->conn.requests.memory);

	return offset * (256 / sizeof(*request)) + request->generation;
}

/* NULL unless the cookie, which a peer sent, names a buffer that is advertised now. */
static inline struct request *request_of_cookie(const struct lane *lane, uint32_t cookie)
{
	if (unlikely(cookie >> 8 >= lane->conn.requests.touched))
		return NULL;

	struct request *request = (struct request *)lane->conn.requests.memory + (cookie >> 8);

	return request->state == REQUEST_ADVERTISED && request->generation == (uint8_t)cookie
		       ? request
		       : NULL;
}

#endif
