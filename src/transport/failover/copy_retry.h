/*
 * An eager message whose copy into GPU memory fails or stalls, since the NIC that took it has died.
 *
 * The copy is a write to that NIC's own write endpoint, so it is fenced like any other write. Once
 * it can no longer land, the CPU moves the message to another iface, whose NIC copies it.
 */
#ifndef WEFT_TRANSPORT_FAILOVER_COPY_RETRY_H
#define WEFT_TRANSPORT_FAILOVER_COPY_RETRY_H

#include "transport/conn/request.h"

/* In place of eager_rx_post_copy. A copy that its NIC cannot take is left to copy_review. */
int copy_retry_post(struct request *part);

/* Whether that transfer is a copy, and another NIC can make up for its error. */
static inline bool copy_survives(const struct lane *lane, const struct operation *transfer,
				 struct fabric_error error)
{
	const struct request *request = transfer->request;

	return lane->failover && request->kind == REQUEST_RECEIVE &&
	       request->state == REQUEST_ADVERTISED && !request->connection->has_failed &&
	       fabric_error_scope(lane->provider, error) != SCOPE_REQUEST;
}

/* For a write that copy_survives has allowed to fail. */
void copy_take_error(struct lane *lane, struct operation *write);

/* One tick's work for a receive whose copy is under way. */
void copy_review(struct lane *lane, struct request *part);

#endif
