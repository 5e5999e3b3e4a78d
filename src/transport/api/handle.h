/* The 128 bytes that NCCL carries from one rank's listen to another's connect. */
#ifndef WEFT_TRANSPORT_API_HANDLE_H
#define WEFT_TRANSPORT_API_HANDLE_H

#include "transport/lane/peer.h"

/* `token` is what a first message is addressed to. */
void handle_write(const struct lane *lane, uint64_t token, struct wire_handle *handle);

/* Whether it is whole, and from a weft that this one can talk to. Needs no lock. */
enum status handle_check(const struct device *device, const struct wire_handle *handle);

/* Logs that a handle is damaged. */
enum status handle_refuse(void);

/* For one that has passed handle_check. Finds or adds the lane that wrote it. */
enum status handle_find_peer(struct lane *lane, const struct wire_handle *handle,
			     struct peer **peer);

#endif
