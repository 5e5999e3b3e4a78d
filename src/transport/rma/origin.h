/* The origin's side of a link: cutting its requests into pieces, in order, as credit allows. */
#ifndef WEFT_TRANSPORT_RMA_ORIGIN_H
#define WEFT_TRANSPORT_RMA_ORIGIN_H

#include "transport/rma/post.h"

/*
 * Takes a request that has its link, kind, places, value, size and `finished`. What cannot be
 * staged now waits on the link.
 */
void origin_start(struct rma_request *request);

/* The same for a put of some bytes. Unless more follow, the usual one is also posted at once. */
void origin_start_put(struct rma_request *request, bool more_follow);

/* Stages what waits. True on any progress. */
bool origin_resume(struct link *link);

/* The target has retired all writes before that one. */
void origin_take_ack(struct link *link, uint64_t retired);

/* The answer to the oldest get has arrived. Returns false if there is none. */
bool origin_take_answer(struct link *link);

/*
 * The target has left without a fault. Nobody can see its words now, so bare signals are dropped.
 * Anything else that still needs the target fails the group.
 */
void origin_settle(struct link *link);

#endif
