/* A one-way stream of messages: NCCL's send or recv comm. */
#ifndef WEFT_TRANSPORT_CONNECTION_H
#define WEFT_TRANSPORT_CONNECTION_H

#include "transport/peer.h"
#include "transport/tenancy.h"

/* An advertised buffer, as the sender remembers it. */
struct offer {
	uint64_t address;
	uint32_t size;
	int32_t tag;
	uint32_t cookie;
	uint8_t key_slot;
};

/* Buffers are numbered in posting order. Bit n % 64 of a mask stands for buffer n. */
struct sender {
	uint64_t started, finished; /* sends */
	uint64_t oldest;            /* the first buffer that no send has taken */
	uint64_t known;             /* the first whose advertisement is missing */
	uint64_t present, taken;
	bool eager_is_open; /* an eager message has left, and its buffer is not yet known */
	int32_t eager_tag;
	struct offer offers[WIRE_WINDOW];
	struct remote_keys {
		uint64_t number; /* of the buffer that brought them */
		uint64_t of_rail[MAX_RAILS];
	} keys[WIRE_KEY_SLOTS];
};

struct receiver {
	uint64_t posted, arrived;
	uint64_t advertised, oldest;         /* the first not advertised, and not filled */
	struct request *window[WIRE_WINDOW]; /* those between the two that still wait */
	struct list unadvertised;            /* groups, oldest first */
	int32_t credit_per_buffer;
	struct key_slot {
		uint64_t handle;
		uint8_t buffers;   /* advertised under it */
		bool is_confirmed; /* the sender has used these keys */
	} key_slots[WIRE_KEY_SLOTS];
	unsigned int busy_key_slots, next_key_slot;
	struct operation *early_message; /* an inbox, kept until its receive is posted */
	uint8_t written_rails;           /* since the last flush */
	uint8_t flushing_rails;
	unsigned int flushes;
};

struct connection {
	struct lane *lane;
	struct peer *peer;
	struct route *control;
	uint64_t token, peer_token;
	uint32_t requests; /* that NCCL has not seen done */
	uint32_t max_transfer;
	uint32_t stream;
	uint16_t eager_limit;
	bool is_sender;
	bool uses_adverts;
	bool is_established;

	/* Either of the next two. A departed peer may have left messages that are still unread. */
	bool is_troubled, has_failed, peer_has_departed;
	bool failure_is_reported, peer_is_quiet;
	struct failure failure;
	uint64_t peer_next_number; /* what its CLOSE said, or 0 */
	uint64_t departed_at;      /* in lane->quiet_polls */

	struct list in_stalled;
	struct list stalled_requests;
	unsigned int owed; /* bits, by wire_type, of handshake messages still to send */
	bool has_said_close;
	bool is_closed; /* and lingers only until it owes nothing */

	struct tenancy *tenancy;
	struct list handles;
	struct dial *dial;     /* while connect is still working on it */
	bool is_between_calls; /* of connect; under the device's lock */
	bool has_warned_of_truncation;
	uint32_t last_complaint;

	union {
		struct sender sender;
		struct receiver receiver;
	};
};

/* Returns NULL after logging why. The caller sets `tenancy` if it is to outlast the lock. */
struct connection *connection_create(struct lane *lane, struct peer *peer, bool is_sender);

/* Lets go of it. It has no handles left. */
void connection_discard(struct connection *connection);

/* tenancy_release, but first closes the dials that NCCL has forgotten. Called without the lock. */
void connections_leave(struct tenancy *tenancy);

/* The lane will call connection_resume until that has nothing left to post. */
void connection_stall(struct connection *connection);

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

/* Warns once. */
void connection_note_truncation(struct connection *connection, size_t capacity);

#endif
