/*
 * With failover: a flush whose NIC has failed since it wrote. The write's completion was seen, so
 * its bytes had left that NIC, and are in the GPU a moment later. The flush waits for a round of
 * the watch, which is thousands of times that moment, and then reads through another NIC.
 */
#ifndef WEFT_TRANSPORT_FLUSH_H
#define WEFT_TRANSPORT_FLUSH_H

#include "transport/request.h"

/* Whether that transfer is a flush's read, and another NIC can make up for its error. */
static inline bool flush_survives(const struct lane *lane, const struct operation *transfer,
				  struct fabric_error error)
{
	return lane->fails_over && transfer->request->kind == REQUEST_FLUSH &&
	       transfer->request->state == REQUEST_MOVING &&
	       fabric_error_blame(lane->provider, error) != BLAME_REQUEST;
}

void flush_take_error(struct lane *lane, struct operation *read);

/* A round's work for an unfinished flush. */
void flush_review(struct lane *lane, struct request *flush);

#endif
