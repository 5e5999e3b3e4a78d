/*
 * How a connection fails. The cause is recorded where it is seen, and logged when one of NCCL's
 * calls first returns it.
 */
#ifndef WEFT_TRANSPORT_CONN_ERRORS_H
#define WEFT_TRANSPORT_CONN_ERRORS_H

#include "transport/conn/connection.h"

/* Fails it for good. It posts nothing more, and tells the peer. Its open requests stay valid. */
void connection_fail(struct connection *connection, struct failure failure);

/* The same, because the peer sent `what`, which breaks the wire format. */
void connection_fail_violation(struct connection *connection, const char *what);

/* The part of connection_fail that a closing connection needs too: it posts nothing more. */
void connection_stop(struct connection *connection);

/* The peer will begin nothing more. That is a failure only for a request that then has to wait. */
void connection_note_departure(struct connection *connection, struct failure failure);

/* A sentence to add to the warning if failover would have outlived the failure, or else "". */
const char *connection_failover_advice(const struct connection *connection,
				       const struct failure *failure);

/* For a connection that is ending. Fails it, logs the cause once, and returns the error. */
enum status connection_report(struct connection *connection);

/*
 * A message was too long. Warns once; or fails the connection, if a difference in settings explains
 * it.
 */
void connection_note_truncation(struct connection *connection, size_t capacity);

#endif
