/* NCCL's regMr and deregMr, which api/transport.h declares. */
#ifndef WEFT_TRANSPORT_API_REGISTER_H
#define WEFT_TRANSPORT_API_REGISTER_H

#include "transport/conn/connection.h"

/* Deregisters all that a closing connection still has. Called without the lock. */
void deregister_all(struct connection *connection);

#endif
