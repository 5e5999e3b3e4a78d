/*
 * The tagged protocol: libfabric matches each message by its number. A message is a run of
 * segments of the provider's largest size, ended by a shorter one; so nearly always just one.
 */
#ifndef WEFT_TRANSPORT_P2P_TAGGED_H
#define WEFT_TRANSPORT_P2P_TAGGED_H

#include "transport/conn/request.h"

/* Posts a send or a receive, now or as soon as there is room. */
void tagged_start(struct request *request, uint64_t number);

void tagged_complete_receive(struct lane *lane, struct operation *operation, size_t length,
			     bool truncated);

/* Asks for the connection's unmatched receives back. They complete with an error. */
void tagged_cancel_receives(struct connection *connection);

/* Stops counting the mr's sends against the peer's share of the queue, since they may never end. */
void tagged_write_off_sends(const struct mr *mr);

#endif
