/* The sender and the receiver with failover. */
#ifndef WEFT_TRANSPORT_FAILOVER_OPS_H
#define WEFT_TRANSPORT_FAILOVER_OPS_H

#include "transport/conn/ops.h"

extern const struct connection_ops failover_sender_ops, failover_receiver_ops;

#endif
