/* The messages that open and close a connection, as both ends see them. */
#ifndef WEFT_TRANSPORT_HANDSHAKE_H
#define WEFT_TRANSPORT_HANDSHAKE_H

#include "transport/connection.h"

/* Sends what the connection owes, and stalls it if some is left. True if anything went. */
bool handshake_send_owed(struct connection *connection);

/* WELCOME, READY, CLOSE, or a type that does not exist. */
void handshake_receive(struct connection *connection, const void *message, size_t length);

bool greeting_is_well_formed(const struct lane *lane, const void *message, size_t length);

/* Adopts the peer's greeting, or logs why the two ends cannot work together. */
enum status handshake_agree(struct connection *connection, const struct wire_greeting *greeting);

enum status handshake_report_version(const char *peer, unsigned int version);

/* Logs a failure of peer_reach or peer_meet. */
enum status handshake_report_address(const struct lane *lane, int error);

#endif
