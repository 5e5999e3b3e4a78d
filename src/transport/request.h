/* One send, flush or receive buffer. A group of buffers is a chain, which NCCL knows by its first.
 */
#ifndef WEFT_TRANSPORT_REQUEST_H
#define WEFT_TRANSPORT_REQUEST_H

#include "transport/handle.h"

enum {
	MAX_REQUESTS_PER_CONNECTION = 32 * MAX_GROUP, /* what NCCL may expect of a sender */
	/* Of a lane. A flush cannot be told to try again, and receives may all wait for a send. */
	MAX_REQUESTS_BEFORE_SEND = MAX_REQUESTS / 8 * 7,
	MAX_REQUESTS_BEFORE_RECEIVE = MAX_REQUESTS / 8 * 6,
};

enum request_kind { REQUEST_SEND, REQUEST_RECEIVE, REQUEST_FLUSH };

enum request_state {
	REQUEST_FREE,
	REQUEST_WAITING,    /* a receive with no message yet */
	REQUEST_ADVERTISED, /* the same, and the peer may know of it */
	REQUEST_MOVING,     /* needs only its own operations to complete */
	REQUEST_DONE,
	REQUEST_FAILED,
	REQUEST_ORPHANED, /* its connection is closed; it goes with its last operation */
};

struct request;

/* Posts what is left of a request. Returns 0, POST_REFUSED, or an error that has failed it. */
typedef int (*request_poster)(struct request *request);

struct request {
	void *pool_link;
	struct connection *connection;
	struct handle *handle; /* counts this request until it is finished; NULL if it is empty */
	char *data;
	uint32_t size;  /* of the message; of a receive, of its buffer */
	uint32_t moved; /* bytes posted; of a receive, bytes that have arrived */
	uint32_t operations;
	uint8_t kind, state;
	uint8_t generation; /* outlasts its time in the pool */
	uint8_t unfinished; /* of a first part: parts of the chain */
	struct request *first, *next;
	request_poster post; /* NULL once all is posted */

	struct list queue; /* among its connection's stalled requests or unadvertised groups */
	uint64_t number;
	int32_t tag;
	uint32_t segment;
	uint8_t key_slot, stripes;
	uint8_t seen_stripes;
	uint8_t rails; /* that wrote it; of a flush, that are still to read */
	uint8_t next_stripe, next_path;
	uint32_t remote_cookie;
	uint64_t remote_address;
	struct operation *inbox; /* that an eager message is being copied from */
};

/* Warns, once for each lane. */
void requests_note_limit(struct lane *lane, uint32_t limit);

static inline bool requests_have_room(struct lane *lane, uint32_t count, uint32_t limit)
{
	if (likely(lane->requests.used + count <= limit))
		return true;
	requests_note_limit(lane, limit);
	return false;
}

/* The caller has seen that there is room. */
static inline struct request *request_take(struct connection *connection, enum request_kind kind,
					   const struct buffer *buffer, struct handle *handle)
{
	struct request *request = pool_take(&connection->lane->requests);

	request->connection = connection;
	request->handle = handle;
	request->data = buffer->data;
	request->size = (uint32_t)MIN(buffer->size, MAX_MESSAGE);
	request->tag = buffer->tag;
	request->kind = kind;
	request->state = kind == REQUEST_RECEIVE ? REQUEST_WAITING : REQUEST_MOVING;
	request->generation++;
	request->unfinished = 1;
	request->first = request;
	request->next = NULL;
	request->moved = request->segment = 0;
	request->stripes = request->seen_stripes = request->rails = request->next_stripe = 0;
	if (handle)
		handle->requests++;
	return request;
}

/* What a peer calls a receive buffer: its place in the pool, and which use of that place it is. */
static inline uint32_t request_cookie(const struct lane *lane, const struct request *request)
{
	return (uint32_t)(request - (const struct request *)lane->requests.memory) << 8 |
	       request->generation;
}

/* NULL unless the cookie, which a peer sent, names a buffer that is advertised now. */
static inline struct request *request_of_cookie(const struct lane *lane, uint32_t cookie)
{
	if (unlikely(cookie >> 8 >= lane->requests.touched))
		return NULL;

	struct request *request = (struct request *)lane->requests.memory + (cookie >> 8);

	return request->state == REQUEST_ADVERTISED && request->generation == (uint8_t)cookie
		       ? request
		       : NULL;
}

/* `size` bytes of its buffer from `offset` on, for a post on that rail. */
static inline struct local_buffer request_buffer(const struct request *request, unsigned int rail,
						 uint32_t offset, uint32_t size)
{
	return (struct local_buffer){ { request->data + offset, size },
				      request->handle->region->on_rail[rail].descriptor };
}

/* Posts it now, or as soon as there is room. */
void request_start(struct request *request, request_poster post);
void request_finish(struct request *request);
void request_fail(struct request *request, struct failure failure);

/* One of its operations has ended, and is back in its pool. */
void request_settle(struct lane *lane, struct request *request);

/* Visits the parts that a connection has open, starting from a cursor of 0. */
struct request *requests_next(const struct connection *connection, uint32_t *cursor);

bool requests_resume(struct connection *connection);
void requests_fail_stalled(struct connection *connection);

/* For a connection that is closing, after its handles. */
void requests_abandon(struct connection *connection);

#endif
