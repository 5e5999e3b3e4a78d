/* The sending end of a connection. */
#ifndef WEFT_TRANSPORT_P2P_SENDER_H
#define WEFT_TRANSPORT_P2P_SENDER_H

#include "transport/conn/transfer.h"

/* Owned by p2p/eager_tx.c. The masks have a bit for each slot. */
struct eager_window {
	uint8_t unmatched;   /* its message has left, and its buffer is not yet known */
	uint8_t undelivered; /* its message is not yet known to have arrived */
	uint64_t sent;
	struct {
		int32_t tag;
		uint64_t number; /* of its buffer, once that is known */
	} slots[WIRE_EAGER_WINDOW];
};

/*
 * The receiver's buffers are numbered in posting order. A buffer is known once its advert has come,
 * and taken once a send has matched it. Bit n % 64 of a mask stands for buffer n.
 */
struct sender {
	struct connection connection;
	uint64_t started, finished; /* sends */
	uint64_t oldest;            /* the first buffer that no send has taken */
	uint64_t known;             /* the first whose advert is missing */
	/* masks of the later buffers that are taken, or known */
	uint64_t taken_early, known_early;
	uint64_t without_immediates; /* known, not taken, and to be filled by plain writes */
	uint64_t started_at_wait;    /* `started`, when a send last found no advert */
	struct eager_window eager;
	uint32_t longest_whole; /* the longest message that needs no scheduling */
	struct remote_keys {
		uint64_t of_rail[MAX_RAILS];
	} keys[WIRE_KEY_SLOTS];
	/* The number of the buffer whose advert brought each slot's keys. */
	uint64_t keys_number[WIRE_KEY_SLOTS];
	union {
		struct wire_buffer buffer;
		char stride[32]; /* for a shift in place of a multiplication */
	} adverts[WIRE_RING];
	/* Starts a send that is off the fast path, in the write protocol. */
	void (*start_write)(struct request *request, const struct wire_buffer *advert,
			    bool with_immediates);
	/* Starts one that goes eagerly, on a route that has room. */
	void (*start_eager)(struct request *request, struct route *route);
};

static inline struct sender *sender_of(const struct connection *connection)
{
	return (struct sender *)(uintptr_t)connection;
}

/* A send has found no advert. */
static inline void sender_note_wait(struct connection *connection)
{
	sender_of(connection)->started_at_wait = sender_of(connection)->started;
	connection_expect(connection);
}

static inline void request_finish_send(struct request *request)
{
	sender_of(request->connection)->finished++;
	request->state = REQUEST_DONE;
	request->unfinished = 0;
	request_drop_mr(request);
}

/* As request_settle, but without a call in the usual case, which is that a send is finished. */
static inline void request_settle_inline(struct lane *lane, struct request *request)
{
	if (request->operations)
		return;
	if (likely(request->kind == REQUEST_SEND && request->state == REQUEST_MOVING &&
		   !request->post))
		request_finish_send(request);
	else
		request_settle(lane, request);
}

/* A write, a read or a tagged send has succeeded. */
static inline void transfer_complete(struct lane *lane, struct operation *operation)
{
	struct request *request = operation->request;

	transfer_return(lane, operation);
	request_settle_inline(lane, request);
}

#endif
