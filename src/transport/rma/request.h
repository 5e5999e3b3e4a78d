/* A request is one one-sided operation. There is no limit on them, since NCCL never tries again. */
#ifndef WEFT_TRANSPORT_RMA_REQUEST_H
#define WEFT_TRANSPORT_RMA_REQUEST_H

#include "transport/lane/schedule.h"
#include "transport/rma/group.h"

enum rma_kind {
	RMA_PUT, /* with a signal if it has one; of no bytes, a bare signal */
	RMA_GET,
	RMA_ANSWER, /* the put by which a target serves a get, with failover */
	/* These go over the loopback link. */
	RMA_FLUSH, /* reads a byte through each NIC */
	RMA_LOAD,  /* reads a word into `value` */
	RMA_STORE, /* writes `value` to a word */
};

struct place {
	struct window *window; /* NULL for none */
	uint64_t offset;
};

struct rma_request {
	struct list in_link; /* or in the group's free ones */
	struct link *link;
	struct place local, remote, signal;
	uint64_t value;
	uint32_t size;
	uint32_t cut, chunk_end; /* bytes that are in pieces, and that `stripes` plans for */
	struct stripes stripes;
	uint8_t kind;
	uint16_t defines;    /* the action that its record defines */
	bool owes_record;    /* its signal or its get has yet to leave */
	uint32_t unfinished; /* its pieces, plus one while it is uncut or unanswered */
	uint64_t tested_at;  /* the lane's polls */
	/* For one that NCCL does not know. Called once it is done. */
	void (*finished)(struct rma_request *request);
	struct list in_gets;
};

/* Without memory this fails the group, and returns false. */
bool rma_requests_grow(struct group *group);
void rma_requests_destroy(struct group *group);

/* NULL if the group has failed for want of memory. */
static inline struct rma_request *rma_request_take(struct group *group)
{
	if (unlikely(list_is_empty(&group->free_requests)) && !rma_requests_grow(group))
		return NULL;

	/* The one returned last is still in the cache. */
	struct list *node = group->free_requests.previous;

	list_remove(node);
	group->open_requests++;
	return owner_of(node, struct rma_request, in_link);
}

static inline void rma_request_return(struct rma_request *request)
{
	struct group *group = request->link->group;

	group->open_requests--;
	list_append(&group->free_requests, &request->in_link);
}

/* One of the things that it waited for has ended. */
static inline void rma_request_settle(struct rma_request *request)
{
	if (--request->unfinished)
		return;
	list_remove(&request->in_link);
	request->link->origin.finished++;
	if (request->finished)
		request->finished(request);
}

static inline bool rma_request_is_bare_signal(const struct rma_request *request)
{
	return request->kind == RMA_PUT && !request->size;
}

/* Whether any of the link's unfinished requests names the window. */
bool link_uses_window(const struct link *link, const struct window *window);

#endif
