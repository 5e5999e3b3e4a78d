/* The target's side of a link: retiring its writes in order, and acting on what they carry. */
#ifndef WEFT_TRANSPORT_RMA_TARGET_H
#define WEFT_TRANSPORT_RMA_TARGET_H

#include "transport/rma/group.h"

/* `length` is the completion's, which counts only where the immediate has none. */
void target_take_immediate(struct group *group, struct iface *iface, uint64_t bits, size_t length);

/* A write of the loopback link is known to have landed, though its immediate is lost. */
void target_take_store(struct link *loopback, uint64_t sequence);

/* Goes on with writes that have arrived and had to wait. */
void target_resume(struct link *link);

bool target_has_write(const struct link *link, uint64_t sequence);

/* Publishes signals, and posts what is staged. True on any progress. */
bool group_do_deferred(struct group *group);

#endif
