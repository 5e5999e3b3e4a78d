/*
 * Making signals visible. A word in host memory takes an atomic add. The adds to a word in GPU
 * memory are summed, and published at the end of the poll: by the CPU if the window is mapped, and
 * else by this host's own NIC. Unless only signals change the word, it is first read in the same
 * way.
 */
#ifndef WEFT_TRANSPORT_RMA_PUBLISH_H
#define WEFT_TRANSPORT_RMA_PUBLISH_H

#include "transport/rma/group.h"

/*
 * Takes a signal from that link, for an aligned word of the window. Returns false if it has to
 * wait, or the group has failed. A link that waits is put on the group's list `unblocked` in time.
 *
 * A signal waits while the link's previous add to another word is unpublished, if users may reset
 * that word. Otherwise a barrier could let a rank reset the word before the add has reached it.
 */
bool publish_add(struct link *link, struct window *window, uint64_t offset, uint64_t value);

/* Publishes the words that are due, or starts to. True if any was. */
bool publish_due(struct group *group);

/* Whether any add to the window is unpublished. */
bool publish_is_pending(struct group *group, const struct window *window);

/* For a group that has failed. Gives up its words, so that other groups do not wait for them. */
void publish_stop(struct group *group);

/* The lane is closed. */
void publish_destroy(struct group *group);

#endif
