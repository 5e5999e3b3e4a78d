/*
 * NCCL's send or recv comm, or a group's link to one rank. This is what every kind of connection
 * has. It is the first member of a struct sender, a struct receiver or a struct link.
 */
#ifndef WEFT_TRANSPORT_CONN_CONNECTION_H
#define WEFT_TRANSPORT_CONN_CONNECTION_H

#include "transport/conn/communicator.h"
#include "transport/conn/fast_path.h"
#include "transport/conn/ops.h"
#include "transport/lane/peer.h"

/* Owned by conn/request.c, but for the count, which the data path keeps. */
struct connection_requests {
	uint32_t open;          /* how many NCCL has not yet seen done */
	uint32_t first_indexed; /* as in lane->conn.request_index */
	struct list stalled;    /* those that wait for room, in order */
};

/* What the two ends agreed on. Set during the handshake; only a time-out lowers the eager limit. */
struct connection_params {
	uint32_t max_transfer;
	uint32_t stream;      /* in the tags of the tagged protocol; of a link, its own rank */
	uint16_t eager_limit; /* one more than the largest eager message; 0 for none */
	uint8_t eager_window; /* its slots */
	uint8_t eager_path;   /* of the first slot */
	bool uses_adverts;
	bool repeats_adverts; /* an advert may be sent twice, so each has its whole number */
	bool bars_immediates;
	bool has_fast_path;
};

/* Written only in this folder, like the next two. */
struct connection_handshake {
	uint64_t peer_token;
	unsigned int pending; /* control messages that are still to be sent, as bits by wire_type */
	bool has_queued_close;
	/* Whether its own CLOSE, and the peer's, has CLOSE_WANTS_ANSWER. */
	bool wants_answer, peer_wants_answer;
	bool peer_is_quiet;        /* its CLOSE said that every write of its has arrived */
	uint64_t peer_next_number; /* what its CLOSE counted, or 0 if none has come */
};

struct connection_errors {
	struct failure failure;
	uint64_t departed_at; /* lane_quiet_polls, when the peer was found to have left */
	bool is_reported, has_warned_of_truncation;
};

struct connection_mrs {
	struct list all;
	uint32_t last_refused; /* a hash of the latest call that was refused */
};

/* Written only by api/connect.c and api/close.c. */
struct connection_connect {
	struct connect_attempt
		*attempt;      /* while connect is still working on it; under the lane's lock */
	bool is_between_calls; /* under the device's lock */
};

/* Written only by progress/timer.c. */
struct connection_wait {
	/* How far it had come when the timer first saw it wait, and when that was. */
	uint64_t progress, since;
};

struct connection {
	struct lane *lane;
	struct peer *peer;
	struct connection_requests requests;
	/* Rails that wrote the messages which NCCL has seen done since the last flush. */
	uint8_t written_rails;
	bool is_sender;
	bool is_established;
	bool is_ending; /* it has failed, or its peer has departed */
	bool has_failed;
	bool peer_has_departed; /* its last messages may still be unread */
	bool is_closed;         /* it is freed as soon as its CLOSE has been sent */
	struct list in_stalled;
	struct fast_path fast_path;
	struct route *control;
	uint64_t token; /* what the peer knows it by */

	const struct connection_ops *ops;
	/* NULL in one that exists only to refuse a HELLO. */
	const struct communicator *communicator;
	struct list in_peer, in_expecting;
	struct connection_params params;
	struct connection_handshake handshake;
	struct connection_errors errors;
	struct connection_mrs mrs;
	struct connection_connect connect;
	struct connection_wait wait;
};

/* The connecting side's state between two calls of connect. */
struct connect_attempt {
	uint64_t id; /* in the device's table, and in NCCL's copy of the handle */
	uint64_t listener;
	bool is_welcomed;
	struct wire_greeting welcome;
};

/* Has each poll call connection_resume, until the connection has nothing left to post. */
static inline void connection_stall(struct connection *connection)
{
	struct lane *lane = connection->lane;

	if (!list_is_linked(&connection->in_stalled) && !lane->closed)
		lane_defer(lane, &lane->conn.stalled, &connection->in_stalled);
}

/* It waits for something that no request stands for, so the timer is told of it here. */
static inline void connection_expect(struct connection *connection)
{
	if (!list_is_linked(&connection->in_expecting))
		list_append(&connection->lane->conn.expecting, &connection->in_expecting);
}

#endif
