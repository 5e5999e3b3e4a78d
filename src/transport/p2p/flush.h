/*
 * A completion says that the NIC has a write, not that the GPU can see it. A read of that GPU's
 * memory cannot pass the same NIC's earlier writes on PCIe, so one is made on every rail that
 * wrote.
 */
#ifndef WEFT_TRANSPORT_P2P_FLUSH_H
#define WEFT_TRANSPORT_P2P_FLUSH_H

#include "transport/p2p/receiver.h"

/* `mr` is the buffer's, or NULL if it is empty. Sets no request if there is nothing to read. */
enum status flush_start(struct connection *connection, const struct buffer *buffer, struct mr *mr,
			struct request **request);

/* Posts a read on each rail that the flush still has to read through. */
int flush_post_reads(struct request *flush);

/* Posts one read, whose operation is taken, and returns the provider's answer. */
int flush_post_read(struct operation *read);

#endif
