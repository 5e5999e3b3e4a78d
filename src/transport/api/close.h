/* Closing connections. These are called without the lock. */
#ifndef WEFT_TRANSPORT_API_CLOSE_H
#define WEFT_TRANSPORT_API_CLOSE_H

#include "transport/api/lane_ref.h"
#include "transport/conn/connection.h"

/* Forgets the connection's connect attempt, if it has one. */
void attempt_end(struct connection *connection);

/* As lane_ref_release, but first closes the connect attempts that NCCL has forgotten. */
void connections_leave(struct lane_ref *ref);

#endif
