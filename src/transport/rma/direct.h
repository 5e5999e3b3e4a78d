/* The default policy: a piece is done when its NIC says so, and any error fails the group. */
#ifndef WEFT_TRANSPORT_RMA_DIRECT_H
#define WEFT_TRANSPORT_RMA_DIRECT_H

#include "transport/rma/post.h"

extern const struct rma_policy rma_direct_policy;

#endif
