/*
 * The two kinds of connection that carry sends and receives. failover/ builds its own on these
 * parts.
 */
#ifndef WEFT_TRANSPORT_P2P_OPS_H
#define WEFT_TRANSPORT_P2P_OPS_H

#include "transport/conn/connection.h"

extern const struct connection_ops sender_ops, receiver_ops;

void sender_init(struct connection *connection);
void sender_configure(struct connection *connection, const struct wire_greeting *welcome);
size_t sender_write_close(const struct connection *connection, enum wire_type type, void *body);

void receiver_init(struct connection *connection);
size_t receiver_write_close(const struct connection *connection, enum wire_type type, void *body);
void receiver_request_completed(struct request *request);
bool receiver_request_abandoned(struct request *request);
void receiver_stop(struct connection *connection);
void receiver_release(struct connection *connection);

#endif
