/*
 * Rail failover: a job survives the loss of a NIC or a link. docs/failover-protocol.md has the
 * protocol. The folders below this one hold some of its state, but reach its code only through the
 * lane's path policy and the connections' ops, which failover_attach replaces.
 */
#ifndef WEFT_TRANSPORT_FAILOVER_FAILOVER_H
#define WEFT_TRANSPORT_FAILOVER_FAILOVER_H

#include "transport/lane/lane.h"

/* For a lane that has no ifaces yet. False without memory. */
bool failover_attach(struct lane *lane);

/* Accepts a lane without failover. */
void failover_detach(struct lane *lane);

#endif
