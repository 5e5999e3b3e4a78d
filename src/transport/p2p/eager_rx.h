/*
 * The receiver's side of eager messages. p2p/eager.h has the rules.
 *
 * The CPU copies a message into host memory. Into GPU memory, the NIC copies it by a write to
 * itself, since a CUDA call could wait behind NCCL's kernel. That write has an immediate, so it is
 * ordered and flushed exactly as the sender's own would have been.
 */
#ifndef WEFT_TRANSPORT_P2P_EAGER_RX_H
#define WEFT_TRANSPORT_P2P_EAGER_RX_H

#include "transport/p2p/eager.h"
#include "transport/p2p/receiver.h"

/* A copy by the NIC is done once both of these have been seen, in either order. */
enum copy_event { COPY_IMMEDIATE, COPY_COMPLETION, COPY_EVENTS };

/* Gives a new connection the largest window that the lane can spare, and takes it back. */
void eager_rx_grant(struct connection *connection);
void eager_rx_revoke_grant(struct connection *connection);

/* Returns whether it has taken the rx buffer over. */
bool eager_rx_receive(struct connection *connection, struct operation *rx);

/* Call this after advertising more buffers, if any message is waiting. */
void eager_rx_match_early_messages(struct connection *connection);
void eager_rx_drop_early_messages(struct connection *connection);

/* The message in an rx buffer, without its header. */
struct iovec eager_rx_payload(struct operation *rx);

/* Posts a copy from the slab of the operation's iface, and returns the provider's answer. */
int eager_rx_post_write(struct operation *write, void *payload);

/* The request_poster of a copy. */
int eager_rx_post_copy(struct request *part);

/* Finishes the receive after the second event. */
void eager_rx_note_copy(struct request *part, enum copy_event event);

#endif
