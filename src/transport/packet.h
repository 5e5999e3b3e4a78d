/* Control messages on their way out. Once sent, a packet is retried until it has a result. */
#ifndef WEFT_TRANSPORT_PACKET_H
#define WEFT_TRANSPORT_PACKET_H

#include "transport/request.h"

/* With its header filled in. NULL if there is no room now. */
struct operation *packet_take(struct connection *connection, enum wire_type type);

/* The packet is that send's last operation. An EAGER one has the send's bytes after its body. */
static inline void packet_attach(struct operation *packet, struct request *request)
{
	packet->request = request;
	request->operations++;
}

void packet_send(struct lane *lane, struct operation *packet, size_t length);

/* For one that was taken off the retry list. Returns false if it is back on it. */
bool packet_retry(struct lane *lane, struct operation *packet);

void packet_complete(struct lane *lane, struct operation *packet);
void packet_fail(struct lane *lane, struct operation *packet, struct fabric_error error);

/* For one that no completion will come for. */
void packet_drop(struct lane *lane, struct operation *packet);

#endif
