/*
 * Errors that name no operation.
 *
 * Fabric efa holds a first write until the peer has answered a handshake of the provider's own. If
 * that fails, the write never completes, and this is the only sign. But such errors also concern
 * peers that merely left. So only writes that stay in flight long afterwards are failed.
 */
#ifndef WEFT_TRANSPORT_PROGRESS_ASYNC_ERRORS_H
#define WEFT_TRANSPORT_PROGRESS_ASYNC_ERRORS_H

#include "transport/lane/lane.h"

void async_errors_note(struct lane *lane, const struct iface *iface, struct fabric_error error);

/* Reads the event queues, and fails the writes whose time is up. */
void async_errors_check(struct lane *lane);

#endif
