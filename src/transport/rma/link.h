/* A link as a kind of connection: its control messages, and what the timer needs to know of it. */
#ifndef WEFT_TRANSPORT_RMA_LINK_H
#define WEFT_TRANSPORT_RMA_LINK_H

#include "transport/rma/group.h"

extern const struct connection_ops link_ops;

/* Its entries, for failover/rma_replay.c to build on. */
void link_init(struct connection *connection);
size_t link_write_control(const struct connection *connection, enum wire_type type, void *body);
bool link_read_control(struct connection *connection, const void *message, size_t length);
bool link_resume(struct connection *connection);
void link_peer_left(struct connection *connection);
void link_stop(struct connection *connection);
void link_release(struct connection *connection);

/* Whether it has sent its part of the registration that this rank has begun last. */
static inline bool link_has_announced(const struct link *link)
{
	uint32_t number = link->group->announcement.number;

	return link->announced[number % 2].number == number;
}

/* Completes the sentence "waits for ... the peer". NULL if the link waits for nothing. */
const char *link_describe_wait(const struct link *link);

/* A number that changes whenever that wait does, or makes progress. */
uint64_t link_progress(const struct link *link);

/*
 * A rank that only waits for a signal has no request, so it cannot tell whom it needs. Instead each
 * rank always sends keepalives to the next few that are still there, and a failure reaches all.
 */
void links_watch_successors(struct group *group);

#endif
