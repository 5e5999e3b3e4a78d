/* One send, flush or receive buffer. A group is a chain, which NCCL knows by its first. */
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
	REQUEST_WRITING,    /* a send by plain writes, which FILLED is to follow */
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
	struct request *first;
	uint8_t kind, state;
	uint8_t unfinished; /* of a first part: parts of the chain */
	uint8_t sizes;      /* of a first part: how many test reports */
	uint8_t stripes, seen_stripes, stripes_arrived;
	uint8_t rails;       /* that wrote it; of a flush, that are still to read */
	uint32_t size;       /* of the message; of a receive, of its buffer */
	uint32_t moved;      /* bytes posted or arrived. Once it is done, the size to report */
	request_poster post; /* NULL once all is posted */
	uint32_t operations;
	uint8_t generation; /* outlasts its time in the pool */
	uint8_t key_slot;
	uint8_t place; /* in the receiver's window */

	/* A send that goes the short way touches nothing from here on. */
	char *data;
	struct request *next;
	struct list queue; /* among its connection's stalled requests or unadvertised groups */
	union {
		int32_t tag;
		uint32_t stripe_length; /* of a send, once it has its offer */
	};
	union {
		uint32_t immediate;            /* of its next stripe, without the length */
		struct {                       /* of a flush, with failover */
			uint8_t own_rails;     /* those that it answers for to later flushes */
			uint8_t shunned_rails; /* that have failed it */
		};
	};
	union {
		uint64_t remote_address;
		uint64_t flush_seen;              /* by the watch, since its latest change; or 0 */
		struct operation *tagged_receive; /* while it has one posted */
	};
	union {
		struct route *route; /* of a send in the write protocol: for its next piece */
		struct {             /* in the tagged protocol */
			uint32_t number, segment;
		};
	};
	struct operation *inbox; /* that an eager message is being copied from */
};

static_assert(sizeof(struct request) == 2 * CACHE_LINE, "a cookie becomes an address by a shift");

static inline bool request_is_under_way(const struct request *request)
{
	return request->state != REQUEST_FREE && request->state < REQUEST_DONE;
}

/* For when there is no room. Polls, as NCCL may make no other call, and warns once for a lane. */
void requests_make_room(struct connection *connection, uint32_t limit);

static inline bool requests_have_room(const struct lane *lane, const struct connection *connection,
				      uint32_t count, uint32_t limit)
{
	return likely(connection->requests < MAX_REQUESTS_PER_CONNECTION &&
		      lane->requests.used <= limit - count);
}

/* Enough for a send that goes as one write. The caller has seen that there is room. */
static inline struct request *request_take_bare(struct lane *lane, struct connection *connection,
						enum request_kind kind, enum request_state state,
						uint32_t size, struct handle *handle)
{
	struct request *request = pool_take(&lane->requests);

	request->connection = connection;
	request->handle = handle;
	request->kind = kind;
	request->state = state;
	request->unfinished = 1;
	request->sizes = kind != REQUEST_FLUSH;
	request->stripes = request->seen_stripes = request->stripes_arrived = request->rails = 0;
	request->size = size;
	request->moved = 0;
	if (handle)
		handle->holders++;
	return request;
}

static inline void request_describe(struct request *request, void *data, int tag)
{
	request->first = request;
	request->data = data;
	request->next = NULL;
	request->tag = tag;
}

static inline struct request *request_take(struct connection *connection, enum request_kind kind,
					   const struct buffer *buffer, struct handle *handle)
{
	struct request *request =
		request_take_bare(connection->lane, connection, kind,
				  kind == REQUEST_RECEIVE ? REQUEST_WAITING : REQUEST_MOVING,
				  (uint32_t)MIN(buffer->size, MAX_MESSAGE), handle);

	request_describe(request, buffer->data, buffer->tag);
	return request;
}

/* Leaves `operations`, `post` and `inbox` empty, as request_take expects. */
static inline void request_return(struct lane *lane, struct request *request)
{
	debug_assert(!request->operations && !request->post && !request->inbox && !request->handle);
	request->state = REQUEST_FREE;
	pool_return(&lane->requests, request);
}

static inline void request_drop_handle(struct request *request)
{
	struct handle *handle = request->handle;

	request->handle = NULL;
	if (likely(handle))
		handle_let_go(handle);
}

static inline void request_finish(struct request *request)
{
	request->state = REQUEST_DONE;
	request->first->unfinished--;
	request_drop_handle(request);
}

static inline void request_finish_send(struct request *request)
{
	request->connection->sender.finished++;
	request->state = REQUEST_DONE;
	request->unfinished = 0;
	request_drop_handle(request);
}

/* What a peer calls a receive buffer: its place in the pool, and which use of that place it is. */
static inline uint32_t request_cookie(const struct lane *lane, const struct request *request)
{
	uint32_t offset = (uint32_t)((const char *)request - lane->requests.memory);

	return offset * (256 / sizeof(*request)) + request->generation;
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

/* For one whose post was refused, or must wait behind another that was. */
void request_stall(struct request *request, request_poster post);

/* Posts it now, or as soon as there is room. */
static inline void request_start(struct request *request, request_poster post)
{
	const struct connection *connection = request->connection;

	if (unlikely(connection->has_failed || !list_is_empty(&connection->stalled_requests) ||
		     post(request) == POST_REFUSED))
		request_stall(request, post);
}

void request_fail(struct request *request, struct failure failure);

/* One of its operations has ended, and is back in its pool. */
void request_settle(struct lane *lane, struct request *request);

/* Visits the parts that a connection has open. The caller may free each one as it goes. */
struct request_cursor {
	const struct connection *connection;
	uint32_t next_group; /* as in lane->request_index */
	struct request *next_part;
};

struct request_cursor requests_first(struct connection *connection);
struct request *requests_next(struct request_cursor *cursor);

bool requests_resume(struct connection *connection);
void requests_fail_stalled(struct connection *connection);

/* For a connection that is closing, after its handles. */
void requests_abandon(struct connection *connection);

#endif
