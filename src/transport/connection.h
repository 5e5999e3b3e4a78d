/* A one-way stream of messages: NCCL's send or recv comm. */
#ifndef WEFT_TRANSPORT_CONNECTION_H
#define WEFT_TRANSPORT_CONNECTION_H

#include "transport/peer.h"
#include "transport/shortcut.h"
#include "transport/tenancy.h"

/* Buffers are numbered in posting order. Bit n % 64 of a mask stands for buffer n. */
struct sender {
	uint64_t started, finished;        /* sends */
	uint64_t oldest;                   /* the first buffer that no send has taken */
	uint64_t known;                    /* the first whose advertisement is missing */
	uint64_t taken_early, known_early; /* those beyond the two, out of order */
	uint64_t without_immediates;       /* known, not taken, and to be filled by plain writes */
	bool eager_is_open; /* an eager message has left, and its buffer is not yet known */
	uint8_t eager_sent; /* modulo 256 */
	int32_t eager_tag;
	uint32_t longest_whole; /* write_longest_whole, once the shortcut has been open */
	struct remote_keys {
		uint64_t of_rail[MAX_RAILS];
	} keys[WIRE_KEY_SLOTS];
	uint64_t keys_number[WIRE_KEY_SLOTS]; /* of the buffer that brought them */
	union {
		struct wire_buffer buffer;
		char stride[32]; /* for a shift in place of a multiplication */
	} offers[WIRE_WINDOW];
	struct list flights, in_flying; /* with failover */
};

/* Which regions the sender has keys for. One more slot counts the buffers that need none. */
struct key_slots {
	uint8_t buffers[WIRE_KEY_SLOTS + 1]; /* advertised under it */
	uint8_t next;                        /* where the search for an idle one starts */
	uint8_t latest;                      /* of the buffer that was advertised last */
	uint64_t handle[WIRE_KEY_SLOTS];
};

/* The buffers of the next advertisement, as they will go on the wire. */
struct draft {
	uint64_t first_number;
	uint32_t length;
	char bytes[WIRE_MAX_BUFFERS];
};

struct receiver {
	uint64_t posted,
		arrived; /* buffers; one is numbered when it is advertised, if it is to be */
	int32_t credit_per_buffer;
	struct key_slots key_slots;
	struct draft draft;
	struct request *window[WIRE_WINDOW]; /* the advertised buffers that still wait, by number */
	struct list unadvertised;            /* groups, oldest first */
	struct operation *early_message;     /* an inbox, kept until its receive is posted */
	uint8_t eager_received;              /* modulo 256 */
	uint8_t flushing_rails;
	unsigned int flushes, finished_flushes;
};

struct connection {
	struct lane *lane;
	struct peer *peer;
	uint32_t requests;     /* that NCCL has not seen done */
	uint8_t written_rails; /* since the last flush */
	bool is_sender;
	bool uses_adverts;
	bool is_established;
	bool fails_over;
	bool is_troubled; /* either of the next two */
	bool has_failed;
	bool peer_has_departed; /* and may have left messages that are still unread */
	struct list in_stalled;
	struct shortcut shortcut;

	union {
		struct sender sender;
		struct receiver receiver;
	};

	struct route *control;
	uint64_t token, peer_token;
	struct list stalled_requests;
	unsigned int owed; /* bits, by wire_type, of handshake messages still to send */
	uint32_t max_transfer;
	uint32_t stream;
	uint16_t eager_limit;
	bool bars_immediates;
	bool has_said_close;
	bool is_closed; /* and lingers only until it owes nothing */

	struct failure failure;
	uint64_t peer_next_number; /* what its CLOSE said, or 0 */
	uint64_t departed_at;      /* in lane_quiet_polls */
	bool failure_is_reported, peer_is_quiet, peer_wants_answer;

	bool is_between_calls; /* of connect; under the device's lock */
	bool has_warned_of_truncation;
	uint32_t last_complaint;
	struct {
		struct list link;         /* in lane->expecting */
		uint64_t sends;           /* started, when one last found no buffer */
		uint64_t progress, since; /* when the watch first saw it wait, having come so far */
	} wait;
	uint32_t first_indexed; /* of its requests, as in lane->request_index */
	struct list in_peer;
	struct tenancy *tenancy;
	struct list handles;
	struct dial *dial; /* while connect is still working on it */
};

/* Returns NULL after logging why. The caller sets `tenancy` if it is to outlast the lock. */
struct connection *connection_create(struct lane *lane, struct peer *peer, bool is_sender);

/* Lets go of it. It has no handles left. */
void connection_discard(struct connection *connection);

/* tenancy_release, but first closes the dials that NCCL has forgotten. Called without the lock. */
void connections_leave(struct tenancy *tenancy);

/* The lane will call connection_resume until that has nothing left to post. */
static inline void connection_stall(struct connection *connection)
{
	struct lane *lane = connection->lane;

	if (!list_is_linked(&connection->in_stalled) && !lane->closed)
		lane_defer(lane, &lane->stalled, &connection->in_stalled);
}

/* On a connection that was just taken off the stalled list. May free it. True on any progress. */
bool connection_resume(struct connection *connection);

/* Sends a handshake message or CLOSE, now or once there is room. */
void connection_owe(struct connection *connection, enum wire_type type);

/* For good. It posts nothing more, and tells the peer. Open requests stay valid. */
void connection_fail(struct connection *connection, struct failure failure);
void connection_fail_violation(struct connection *connection, const char *what);

/* The peer will begin nothing more. That is a failure only for a request that then has to wait. */
void connection_note_departure(struct connection *connection, struct failure failure);

/* Fails a troubled connection, and logs that the first time. */
enum status connection_report(struct connection *connection);

/* Warns once; or fails the connection, if a difference in settings explains it. */
void connection_note_truncation(struct connection *connection, size_t capacity);

#endif
