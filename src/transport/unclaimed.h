/*
 * Errors that name no operation.
 *
 * Fabric efa holds a first write until the peer has answered a handshake of the provider's own. If
 * that fails, the write never completes, and this is the only sign. But such errors also concern
 * peers that merely left. So only writes that stay in flight long afterwards are failed.
 */
#ifndef WEFT_TRANSPORT_UNCLAIMED_H
#define WEFT_TRANSPORT_UNCLAIMED_H

#include "transport/lane.h"

void unclaimed_note(struct lane *lane, const struct port *port, struct fabric_error error);

/* Reads the event queues, and fails the writes whose time is up. */
void unclaimed_check(struct lane *lane);

#endif
