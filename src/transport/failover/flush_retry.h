/*
 * A flush whose NIC has failed since it wrote. The write's completion was seen, so its bytes had
 * left that NIC, and are in the GPU a moment later. The flush waits for a tick of the timer, which
 * is thousands of times that moment, and then reads through another NIC.
 */
#ifndef WEFT_TRANSPORT_FAILOVER_FLUSH_RETRY_H
#define WEFT_TRANSPORT_FAILOVER_FLUSH_RETRY_H

#include "transport/conn/request.h"

/* Whether that transfer is a flush's read, and another NIC can make up for its error. */
static inline bool flush_survives(const struct lane *lane, const struct operation *transfer,
				  struct fabric_error error)
{
	return lane->failover && transfer->request->kind == REQUEST_FLUSH &&
	       transfer->request->state == REQUEST_MOVING &&
	       fabric_error_scope(lane->provider, error) != SCOPE_REQUEST;
}

/* For a read that flush_survives has allowed to fail. */
void flush_take_error(struct lane *lane, struct operation *read);

/* As flush_post_reads, but a rail that fails only stalls the flush. */
int flush_retry_post(struct request *request);

/* One tick's work for an unfinished flush. */
void flush_review(struct lane *lane, struct request *flush);

#endif
