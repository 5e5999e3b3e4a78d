/* The write protocol: the sender puts a message straight into the advertised buffer. */
#ifndef WEFT_TRANSPORT_WRITE_H
#define WEFT_TRANSPORT_WRITE_H

#include "transport/request.h"

void write_start(struct request *request, const struct offer *offer);

void write_receive_immediate(struct lane *lane, unsigned int rail, uint64_t bits, size_t length);
void write_receive_filled(struct connection *connection, const void *message, size_t length);

#endif
