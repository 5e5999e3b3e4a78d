/*
 * Failover for one-sided operations. A write stays open until its target has retired it. One whose
 * fate is unknown is asked about and fenced as a stripe of a send is, and a lost one goes again
 * under the same sequence number. So each signal is retired exactly once.
 *
 * No fence stops the late data of a read. So a target serves a get by a put, and the only reads are
 * of this rank's own words, into the operation's own body.
 */
#ifndef WEFT_TRANSPORT_FAILOVER_RMA_REPLAY_H
#define WEFT_TRANSPORT_FAILOVER_RMA_REPLAY_H

#include "transport/rma/post.h"

extern const struct rma_policy rma_replay_policy;
extern const struct connection_ops failover_link_ops;

/* One tick's work: sends the queries that are due, and repeats reads that have failed or stall. */
void rma_replay_review(struct group *group);

#endif
