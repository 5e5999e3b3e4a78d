/*
 * The sender's side of failover. A send stays open, and so its source intact, until the receiver
 * confirms it. Meanwhile the sender remembers where each stripe went, so that it can write a lost
 * one again.
 */
#ifndef WEFT_TRANSPORT_FAILOVER_REPLAY_H
#define WEFT_TRANSPORT_FAILOVER_REPLAY_H

#include "transport/failover/query.h"
#include "transport/p2p/sender.h"

/* The lane has one for each place in its pool of requests. */
struct unacked_send {
	struct list link; /* in its sender's list */
	struct request *request;
	uint64_t number;     /* of its buffer */
	uint32_t count;      /* of stripes; 0 for an empty message */
	bool has_immediates; /* else WRITTEN completes its buffer, once every stripe has arrived */
	uint8_t sample;      /* the id that lane/rate.c knows it by, or 0 */
	bool is_eager;       /* then it has no stripes, and its number comes with its advert */
	uint8_t eager_slot;
	struct operation *eager_tx; /* until the receiver's NIC has acknowledged it */
	struct stripe stripes[MAX_RAILS];
};

/* The lane's part for failover. */
struct failover {
	struct list senders; /* the senders that have any unacknowledged send */
	struct unacked_send unacked_sends[MAX_REQUESTS];
};

struct failover_sender {
	struct sender sender;
	struct list unacked_sends, in_senders;
	uint32_t longest_whole;             /* as in struct sender, where failover leaves it 0 */
	uint64_t done_posted, done_waiting; /* what the DONEs so far have said */
};

static inline struct failover_sender *failover_sender_of(const struct connection *connection)
{
	return (struct failover_sender *)sender_of(connection);
}

void replay_start(struct request *request, const struct wire_buffer *advert, bool with_immediates);

/* An eager send waits for its confirmation too, so that a late copy of it has the same bytes. */
void replay_start_eager(struct request *request, struct route *route);
void replay_note_eager_delivery(struct request *request);

/* Gives an EAGER's payload and its send to a copy of it. The region is on the copy's rail. */
void replay_move_eager(struct operation *tx, struct operation *copy);

/* Finishes the sends that have been confirmed. A DONE may overtake an eager send's advert. */
void replay_apply_done(struct connection *connection);

/* For operations of kind STRIPE. The first only frees one that no request counts. */
static inline void replay_drop_write(struct lane *lane, struct operation *write, bool has_arrived)
{
	schedule_note_end(lane, write, has_arrived);
	transfer_release(lane, write, true);
}

void replay_complete_write(struct lane *lane, struct operation *write);
void replay_fail_write(struct lane *lane, struct operation *write, struct fabric_error error);

/* Sends the queries that are due, for a tick of the timer. */
void replay_review(struct lane *lane);

void replay_act_on_reply(struct connection *connection, const struct wire_stripe *answered);

void replay_receive_done(struct connection *connection, const void *message, size_t length);

/* No confirmation comes from a peer that has left. Finishes what is known to have arrived. */
void replay_settle(struct connection *connection);

/* Fails the sends of a connection that has stopped. Their writes become ordinary transfers. */
void replay_cancel(struct connection *connection);

#endif
