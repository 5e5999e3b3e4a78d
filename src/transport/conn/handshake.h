/* Reading the messages that open and close a connection, and agreeing with the peer's greeting. */
#ifndef WEFT_TRANSPORT_CONN_HANDSHAKE_H
#define WEFT_TRANSPORT_CONN_HANDSHAKE_H

#include "transport/conn/connection.h"

/* Acts on WELCOME, READY or CLOSE. Any other type fails the connection. */
void handshake_receive(struct connection *connection, const void *message, size_t length);

bool greeting_is_well_formed(const struct lane *lane, const void *message, size_t length);

/* Adopts the peer's greeting, or logs why the two ends cannot work together. */
enum status handshake_agree(struct connection *connection, const struct wire_greeting *greeting);

/* Logs that the peer has another wire version, and returns the error. */
enum status handshake_report_version(const char *peer, unsigned int version);

/* Logs a failure of peer_find_or_add or peer_add_paths. */
enum status handshake_report_address(const struct lane *lane, int error);

#endif
