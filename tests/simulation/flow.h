/*
 * The reference model: a connection with a script of messages, driven from both ends as NCCL
 * would. The k-th send with a tag must arrive, byte for byte, in the k-th buffer with that tag.
 */
#ifndef SIMULATION_FLOW_H
#define SIMULATION_FLOW_H

#include "simulation/arena.h"

enum { MAX_MESSAGES = 1200, MAX_DEPTH = 80, MAX_HOLDINGS = 20 };

/* One rank's communicator. */
struct rank {
	struct net net;
	bool is_open;
};

struct message {
	uint16_t size, capacity;
	int tag;
	uint8_t group; /* of the first of a group: its length */
	bool is_sent;
};

/* One call of regMr. */
struct holding {
	struct area *area; /* NULL if this entry is unused */
	void *mhandle;
	int buffers;
};

/* A send, or a receive and then its flush. */
struct job {
	void *request; /* NULL while weft says "try again", and before the flush */
	int first, count;
	struct slot *slots[MAX_GROUP];
	struct holding *holdings[MAX_GROUP];
	int sizes[MAX_GROUP];
	bool is_flush;
};

enum side_state { SIDE_CONNECTING, SIDE_OPEN, SIDE_FAILED, SIDE_CLOSED };

struct side {
	struct flow *flow;
	struct rank *rank;
	struct end end;
	enum side_state state;
	int device, depth, memory;
	int error;
	unsigned int pause; /* turns in which it makes no call */
	bool always_flushes;
	int next, finished; /* messages; of a sender, `next` starts the group being sent */
	int job_count;
	struct job jobs[MAX_DEPTH];
	struct holding holdings[MAX_HOLDINGS];
};

struct flow {
	struct side sender, receiver;
	unsigned char handle[HANDLE_BYTES];
	void *listener;
	struct flow *older;
	uint64_t seed;
	bool may_fail;
	bool is_lied_to; /* so only the bounds of its buffers can be checked */
	int message_count;
	struct message messages[MAX_MESSAGES];
};

/* What holds for all flows of a run, and what they have done. */
struct traffic {
	size_t largest;
	unsigned int sharing_odds; /* of registering an area that another side holds */
	unsigned int pause_odds;
	uint64_t events;
	struct flow *newest;
	void (*print)(void); /* says how far it has come */
};

/* Since the process began. */
struct tally {
	uint64_t messages, flushes, failures, cut_off;
	uint64_t signals, gets, windows;
	uint64_t outages, stopped, late, lost_immediates, fences;
};

extern struct traffic traffic;
extern struct tally tally;

void rank_open(struct rank *rank, int version);
void rank_close(struct rank *rank);

/* Writes the script, and listens. The caller has zeroed it, and set each side's rank and device. */
void flow_open(struct flow *flow, int message_count);

/* Says how far each unfinished flow has come. */
void flows_print(void);

/* Makes a call or two. A side closes by itself when it has finished, or some time after an error.
 */
void side_step(struct side *side);

/* Whatever is open. Unless `tidily`, the caller closes the rank next, and then calls side_forget.
 */
void side_close(struct side *side, bool tidily);
void side_forget(struct side *side);

/* Any error is the side's last. Returns whether there was none. */
bool side_accepts(struct side *side, int result);

void job_post(struct side *side);
void job_test(struct side *side, struct job *job);

/* Opens a slot in memory that the side has registered, or registers more. False if it must wait. */
bool holding_lend(struct side *side, size_t size, struct slot **slot, struct holding **holding);

/* With its buffers in use or not. */
void holding_deregister(struct side *side, struct holding *holding);
void holding_forget(struct side *side, struct holding *holding);

#endif
