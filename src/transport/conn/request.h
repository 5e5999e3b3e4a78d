/*
 * A request is one send, flush or receive buffer. A grouped receive is a chain of them, called
 * parts, which NCCL knows by the first.
 */
#ifndef WEFT_TRANSPORT_CONN_REQUEST_H
#define WEFT_TRANSPORT_CONN_REQUEST_H

#include "transport/conn/mr.h"
#include "transport/lane/schedule.h"

enum {
	MAX_REQUESTS = 1 << 16,                       /* of a lane */
	MAX_REQUESTS_PER_CONNECTION = 32 * MAX_GROUP, /* what NCCL may expect of a sender */
	/*
	 * Receives leave room for sends, since they may all be waiting for one. Both leave room for
	 * flushes, which NCCL cannot be told to try again.
	 */
	MAX_REQUESTS_BEFORE_SEND = MAX_REQUESTS / 8 * 7,
	MAX_REQUESTS_BEFORE_RECEIVE = MAX_REQUESTS / 8 * 6,
};

enum request_kind { REQUEST_SEND, REQUEST_RECEIVE, REQUEST_FLUSH };

enum request_state {
	REQUEST_FREE,
	REQUEST_WAITING,    /* a receive with no message yet */
	REQUEST_ADVERTISED, /* the same, and its advert has been written */
	REQUEST_WRITING,    /* a send by plain writes, which FILLED is to follow */
	REQUEST_MOVING,     /* needs only its own operations to complete */
	REQUEST_DONE,
	REQUEST_FAILED,
	REQUEST_ORPHANED,    /* its connection is closed; it goes with its last operation */
	REQUEST_QUARANTINED, /* the same, but it stays, since a late write may name it */
};

struct request;

/* Posts what is left of a request. Returns 0, POST_REFUSED, or an error that has failed it. */
typedef int (*request_poster)(struct request *request);

struct request {
	void *pool_link;
	struct connection *connection;
	struct mr *mr; /* counts this request until it is finished; NULL if it is empty */
	struct request *first;
	uint8_t kind, state;
	uint8_t unfinished; /* in a first part: how many parts are unfinished */
	uint8_t sizes;      /* in a first part: how many sizes test reports */
	union {
		struct { /* of a receive */
			uint8_t stripes, seen_stripes;
		};
		struct stripes unposted; /* of a send that is written */
		uint8_t eager_bit;       /* of an eager send: its slot in the window */
	};
	uint8_t rails;       /* the rails that wrote it; for a flush, those still to read */
	uint32_t size;       /* of the message; of a receive, of its buffer */
	uint32_t moved;      /* bytes posted or arrived. Once it is done, the size to report */
	request_poster post; /* NULL once all is posted */
	uint32_t operations;
	uint8_t generation; /* counts the uses of this entry, for cookies */
	uint8_t key_slot;
	uint8_t place; /* in the receiver's ring */

	/* A send on the fast path touches nothing from here on. */
	char *data;
	struct request *next;
	struct list queue; /* among its connection's stalled requests or unadvertised groups */
	int32_t tag;
	union {
		uint32_t immediate;            /* of its next stripe, without the length */
		struct {                       /* of a flush or a copy, with failover */
			uint8_t own_rails;     /* the rails that it covers for later flushes too */
			uint8_t avoided_rails; /* the rails that have failed it */
		};
	};
	union {
		uint64_t remote_address;
		uint64_t timer_seen; /* when the timer first saw it in this state; or 0 */
		struct operation *tagged_receive; /* while it has one posted */
	};
	union {
		struct { /* in the tagged protocol */
			uint32_t number, segment;
		};
		struct {                        /* of a flush or a copy, with failover */
			uint32_t endpoint_name; /* that a copy went to */
			uint32_t waited_ms;     /* through all its tries */
		};
	};
	struct operation *rx; /* the rx buffer that an eager message is being copied from */
};

static_assert(sizeof(struct request) == 2 * CACHE_LINE, "a cookie becomes an address by a shift");

static inline bool request_is_under_way(const struct request *request)
{
	return request->state != REQUEST_FREE && request->state < REQUEST_DONE;
}

/*
 * Counts this tick of the timer, and returns for how long the flush or the copy has been under way.
 */
static inline uint64_t request_count_tick(const struct lane *lane, struct request *request)
{
	request->waited_ms += (uint32_t)(lane->tick_length / MILLISECOND);
	return request->waited_ms * MILLISECOND;
}

static inline bool requests_have_room(const struct lane *lane, const struct connection *connection,
				      uint32_t count, uint32_t limit)
{
	return likely(connection->requests.open < MAX_REQUESTS_PER_CONNECTION &&
		      lane->conn.requests.used <= limit - count);
}

/*
 * Takes a request and fills in its first cache line, which is all that a send on the fast path
 * needs. The caller has checked that there is room.
 */
static inline struct request *request_take_head(struct lane *lane, struct connection *connection,
						enum request_kind kind, enum request_state state,
						uint32_t size, struct mr *mr)
{
	struct request *request = pool_take(&lane->conn.requests);

	request->connection = connection;
	request->mr = mr;
	request->kind = kind;
	request->state = state;
	request->unfinished = 1;
	request->sizes = kind != REQUEST_FLUSH;
	request->unposted.paths = request->unposted.count = request->unposted.sample =
		request->rails = 0;
	request->size = size;
	request->moved = 0;
	if (mr)
		mr->holders++;
	return request;
}

/* Fills in the rest. */
static inline void request_describe(struct request *request, void *data, int tag)
{
	request->first = request;
	request->data = data;
	request->next = NULL;
	request->tag = tag;
}

static inline struct request *request_take(struct connection *connection, enum request_kind kind,
					   const struct buffer *buffer, struct mr *mr)
{
	struct request *request =
		request_take_head(connection->lane, connection, kind,
				  kind == REQUEST_RECEIVE ? REQUEST_WAITING : REQUEST_MOVING,
				  (uint32_t)MIN(buffer->size, MAX_MESSAGE), mr);

	request_describe(request, buffer->data, buffer->tag);
	return request;
}

/* Leaves `operations`, `post` and `rx` empty, as request_take expects. */
static inline void request_return(struct lane *lane, struct request *request)
{
	debug_assert(!request->operations && !request->post && !request->rx && !request->mr);
	request->state = REQUEST_FREE;
	pool_return(&lane->conn.requests, request);
}

static inline void request_drop_mr(struct request *request)
{
	struct mr *mr = request->mr;

	request->mr = NULL;
	if (likely(mr))
		mr_release(mr);
}

static inline void request_finish(struct request *request)
{
	request->state = REQUEST_DONE;
	request->first->unfinished--;
	request_drop_mr(request);
}

/* `size` bytes of its buffer from `offset` on, for a post on that rail. */
static inline struct local_buffer request_buffer(const struct request *request, unsigned int rail,
						 uint32_t offset, uint32_t size)
{
	return (struct local_buffer){ { request->data + offset, size },
				      request->mr->region->on_rail[rail].descriptor };
}

/* Makes a control message an operation of that send, which then waits for its completion. */
static inline void control_tx_attach(struct operation *tx, struct request *request)
{
	tx->request = request;
	request->operations++;
}

/* Queues a request whose post was refused, or that must wait behind one that was. */
void request_stall(struct request *request, request_poster post);

/* Posts it now, or as soon as there is room. */
static inline void request_start(struct request *request, request_poster post)
{
	const struct connection *connection = request->connection;

	if (unlikely(connection->has_failed || !list_is_empty(&connection->requests.stalled) ||
		     post(request) == POST_REFUSED))
		request_stall(request, post);
}

/* Posts the rx buffer of its eager message again, if it has one. */
void request_drop_rx(struct lane *lane, struct request *request);

void request_fail(struct request *request, struct failure failure);

/* Call this when one of its operations has ended. After the last, the request goes on or ends. */
void request_settle(struct lane *lane, struct request *request);

/* Visits the parts that a connection has open. The caller may free each one as it goes. */
struct request_cursor {
	const struct connection *connection;
	uint32_t next_group; /* as in lane->conn.request_index */
	struct request *next_part;
};

struct request_cursor requests_first(struct connection *connection);
struct request *requests_next(struct request_cursor *cursor);

/* Posts the stalled requests, in order, until one is refused. Returns true on any progress. */
bool requests_resume(struct connection *connection);
void requests_fail_stalled(struct connection *connection);

/* Gives up the requests of a closing connection. Its mrs must be deregistered first. */
void requests_abandon(struct connection *connection);

#endif
