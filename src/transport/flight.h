/*
 * With failover, the sender's side: a send stays open, and so its source intact, until the receiver
 * confirms it. Meanwhile a flight remembers where each stripe went.
 */
#ifndef WEFT_TRANSPORT_FLIGHT_H
#define WEFT_TRANSPORT_FLIGHT_H

#include "transport/request.h"

enum stripe_state {
	STRIPE_UNSENT, /* or the receiver has made sure that no earlier write of it will land */
	STRIPE_OUT,
	STRIPE_ARRIVED,
};

struct stripe {
	struct operation *operation; /* while the provider has it */
	uint64_t posted;
	uint64_t next_query; /* 0 unless it is in doubt, or will be by then */
	uint32_t target;
	uint8_t state, path;
	uint8_t queries;
	bool is_acknowledged;
};

/* The lane has one for each place in its pool of requests. */
struct flight {
	struct list link; /* in its sender's */
	struct request *request;
	uint64_t number;     /* of its buffer */
	uint32_t count;      /* of stripes; 0 for an empty message */
	bool has_immediates; /* else WRITTEN completes its buffer, once every stripe has arrived */
	struct stripe stripes[MAX_RAILS];
};

void flight_start(struct request *request, const struct wire_buffer *offer, bool with_immediates);

/* For operations of kind STRIPE. `error` is NULL for success. */
void flight_end_write(struct lane *lane, struct operation *operation,
		      const struct fabric_error *error);

/* For a stripe that is out, on the receiver's word. */
void flight_note_arrival(struct flight *flight, struct stripe *stripe);
void flight_repeat(struct flight *flight, struct stripe *stripe);

void flights_receive_done(struct connection *connection, const void *message, size_t length);

/* No confirmation comes from a peer that has left. Finishes what is known to have arrived. */
void flights_settle(struct connection *connection);

/* For a connection that has stopped. Their writes become ordinary operations of failed requests. */
void flights_cancel(struct connection *connection);

#endif
