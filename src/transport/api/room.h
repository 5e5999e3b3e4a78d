/* For a send or a receive that finds no room for another request. */
#ifndef WEFT_TRANSPORT_API_ROOM_H
#define WEFT_TRANSPORT_API_ROOM_H

#include "transport/conn/connection.h"

/* Polls, since NCCL may make no other call, and warns once for each lane. */
void requests_make_room(struct connection *connection, uint32_t limit);

#endif
