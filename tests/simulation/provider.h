/*
 * A libfabric that lives in memory; the real one is not linked. It plays the process's
 * personality, and fails the test when weft breaks one of a provider's rules.
 */
#ifndef SIMULATION_PROVIDER_H
#define SIMULATION_PROVIDER_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>

#include "simulation/personality.h"

/* EFA's, in prov_errno. */
enum nic_status {
	NIC_FLUSHED = 1,
	NIC_INTERNAL = 2,
	NIC_BAD_LOCAL_KEY = 5,
	NIC_BAD_REMOTE_KEY = 7,
	NIC_PEER_GONE = 9,
	NIC_NOT_READY = 10,
	NIC_TOO_LONG = 11,
	NIC_TIMEOUT = 13,
	NIC_UNKNOWN_PEER = 14,
};

enum flight_kind { FLIGHT_SEND, FLIGHT_TAGGED, FLIGHT_WRITE, FLIGHT_READ, FLIGHT_ECHO };

struct piece {
	char *bytes;
	size_t length;
	struct mock_region *region;
};

/* An operation between its post and its completion. An echo is an immediate that comes again. */
struct flight {
	enum flight_kind kind;
	int status;
	struct mock_endpoint *from;
	uint32_t to;
	int error;
	void *context; /* NULL once nobody waits for it */
	struct piece pieces[2];
	char *copy; /* of its bytes, once they have left the sender's memory */
	size_t length, moved;
	uint64_t address, key, tag, immediate;
	bool has_immediate, has_arrived;
	bool was_stopped;         /* by an outage, so weft may have given up on it */
	bool is_parked;           /* at its target, without a receive; it has left the send queue */
	bool fails_after_arrival; /* with `error`; otherwise it never arrives */
	char *target;             /* of a write, once its key has been checked */
	struct mock_receive *receive; /* that a tagged message has matched */
	uint64_t source_opened_at;    /* of a tagged send: which use of its slot it is for */
	uint64_t due, expiry;
	uint64_t stopped_until; /* by an outage, after which it times out; or 0 */
	const bool *is_held_up; /* while true, its bytes are stuck on the wire; may be NULL */
};

/* What a NIC does to memory. The last is any read that it serves. */
enum touch { TOUCH_SEND, TOUCH_FILL, TOUCH_FLUSH };

enum call {
	CALL_GETINFO,
	CALL_GET_OPTION,
	CALL_SET_OPTION,
	CALL_INSERT,
	CALL_REGISTER,
	CALL_SEND, /* any post but a receive */
	CALL_RECEIVE,
	CALL_READ_QUEUE,
	CALL_READ_ERROR,
	CALL_OPEN_QUEUE,
	CALL_CLOSE_QUEUE, /* which is gone all the same */
	CALLS
};

/* How unkind the provider is just now. Odds are "one in", and 0 is never. */
struct weather {
	unsigned int refusal_odds, delay_odds, echo_odds, not_ready_odds;
	unsigned int lost_immediate_odds;
	unsigned int jammed_nics;           /* a mask of those whose send queues are as if full */
	unsigned int dead_nics;             /* a mask of those that register no memory */
	bool loses_payloads;                /* of writes, for when their sender has been lied to */
	bool is_frozen;                     /* nothing moves */
	int errors[CALLS];                  /* what each such call returns instead of working */
	void (*tap)(struct flight *flight); /* sees each post, and may set its error */
	void (*edit_list)(struct fi_info *list); /* sees what fi_getinfo is about to return */
	/* These two see each access outside the arena, and each operation that ends well. */
	void (*watch)(int nic, const char *bytes, size_t length, enum touch touch);
	void (*note_success)(const struct flight *flight);
};

extern struct weather weather;

/* Lets that many operations, drawn from all in flight, take one step each. */
void network_run(unsigned int steps);

/* Gives each of them one step. */
void network_run_all(void);

/* As if a peer had sent them to that endpoint. False if it is closed or has no room. */
bool network_forge_message(uint32_t endpoint, const void *bytes, size_t length);
bool network_forge_immediate(uint32_t endpoint, uint64_t bits, size_t length);

/* An error that names no operation, on the endpoint's completion queue or on its event queue. */
void provider_report_error(uint32_t endpoint, int error, int status, bool as_event);

/* The endpoint that an address names, or 0; and the one that posted a flight. */
uint32_t provider_endpoint_at(const void *address);
uint32_t provider_origin(const struct flight *flight);

/* The processes on that device die: their endpoints vanish, and what they post goes nowhere. */
void provider_kill(int device);

/* The count that the latest address vector was opened with. */
size_t provider_expected_addresses(void);

/* Contexts that were posted on open endpoints, and have not been read back. */
long provider_contexts(void);

/* Fails if a write with FI_MORE still waits for the post that rings its doorbell. */
void provider_check_doorbells(void);

void provider_check_unmapping(const void *start, size_t length);

/* Fails if any object is still open. Then forgets all. */
void provider_reset(void);

#endif
