/*
 * Posting a request's pieces. A piece is first staged: it has its operation and its place in a send
 * queue. All that are staged on a rail are then posted in one go, under one doorbell.
 */
#ifndef WEFT_TRANSPORT_RMA_POST_H
#define WEFT_TRANSPORT_RMA_POST_H

#include "transport/rma/request.h"

/* What one operation moves. */
struct piece {
	struct rma_request *request; /* NULL once nothing waits for it */
	uint32_t offset, length;     /* within the request */
	uint32_t sequence;           /* of a write */
	uint16_t action;             /* of a write */
	uint8_t sample;              /* the id that lane/rate.c knows it by, or 0 */
	bool is_read;
};

/* The body of an operation of kind RMA. It lasts for as long as a NIC may touch it. */
struct piece_body {
	union {
		struct wire_record record;
		uint64_t word;
	};
	struct piece piece;
};

enum {
	RMA_OPERATION_SIZE =
		ROUND_UP(sizeof(struct operation) + sizeof(struct piece_body), CACHE_LINE)
};

static inline struct piece *piece_of(struct operation *operation)
{
	return &((struct piece_body *)operation->body)->piece;
}

/* What differs with failover. rma/direct.c and failover/rma_replay.c each fill it in. */
struct rma_policy {
	/* A write is done only once its target has retired it, and a target serves gets by puts. */
	bool confirms;
	/*
	 * A mask of the paths that the piece may take now. If 0, it waits, or the group has failed.
	 */
	unsigned int (*find_paths)(struct link *link, const struct piece *piece);
	/* Stages a write, on that path if it can. Returns false if it has to wait. */
	bool (*start_write)(struct link *link, const struct piece *piece, unsigned int path);
	/* An operation has ended. `error` is NULL after a success. */
	void (*operation_ended)(struct group *group, struct operation *operation,
				const struct fabric_error *error);
	/* The target has retired the writes from `first` up to link->origin.acknowledged. */
	void (*acknowledged)(struct link *link, uint64_t first);
};

/* A read of this rank's own memory needs no other endpoint, and so outlasts a fence. */
static inline struct route *post_route(const struct link *link, const struct piece *piece,
				       unsigned int path)
{
	struct route *route = &link->connection.peer->data[path];

	return piece->is_read && link == link->group->loopback ? &route->iface->self : route;
}

static inline bool post_has_room(const struct group *group, const struct route *route)
{
	return route->endpoint->sends != route->endpoint->max_sends &&
	       route->operations < route->max_operations && pool_available(&group->operations);
}

/* Whether the memory at both ends is registered on the route's NICs. */
bool post_has_keys(const struct piece *piece, const struct route *route);

/* The route has room. The piece is posted by post_staged, or at the end of the next poll. */
struct operation *post_stage(struct group *group, struct route *route, const struct piece *piece);

/*
 * The route has room, and the link credit. The put's only write takes the next sequence number. It
 * is staged if it can share a doorbell, and otherwise posted.
 */
void post_whole_put(struct route *route, struct rma_request *request, uint16_t action,
		    bool more_follow);

/* Returns whether anything was posted. */
bool post_staged(struct group *group);

/* Frees an operation that the provider does not have. */
void post_release(struct group *group, struct operation *operation, bool has_arrived);

/* Frees an operation that has succeeded, and tells its request. */
void post_complete(struct group *group, struct operation *operation);

struct failure post_failure(struct operation *operation, struct fabric_error error);

#endif
