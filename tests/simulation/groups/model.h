/*
 * The reference model of one-sided operations: one group, whose members call the table Rma v17 as
 * NCCL would, and whose memory is watched as a GPU would watch it.
 *
 * A member's part of a window is some words for signals, and then cells. A cell holds the source or
 * the destination of one transfer, and no NIC may touch it at any other time.
 */
#ifndef SIMULATION_GROUPS_MODEL_H
#define SIMULATION_GROUPS_MODEL_H

#include <nccl/rma.h>

#include "simulation/flow.h"
#include "simulation/task.h"

enum { MAX_MEMBERS = 4, MAX_WINDOWS = 12, WINDOWS_AT_ONCE = 3, MAX_OPEN = 160 };
enum { WORDS = 64, CELLS = 20, MAX_TRANSFER = 4200 };

/* The model does not follow what goes to this word or cell, only that it stops in time. */
enum { SCRATCH = 0 };

enum cell_use { CELL_FREE, CELL_SOURCE, CELL_DESTINATION };

struct cell {
	enum cell_use use;
	struct part *part;
	size_t offset, size; /* of the transfer, within the part */
	struct fills fills;
};

enum part_state { PART_ABSENT, PART_REGISTERING, PART_OPEN, PART_DEREGISTERING, PART_GONE };

struct part {
	enum part_state state;
	struct member *member;
	struct window *window;
	void *handle;
	char *start;
	size_t size; /* may be 0 */
	bool on_gpu;
	uint64_t words[WORDS];   /* as last seen */
	bool is_in_doubt[WORDS]; /* the NIC has stored it, but has yet to report that */
	struct cell cells[CELLS];
	struct fills got, flushing; /* by finished gets; and those that the open flush covers */
};

struct window {
	bool is_never_reset;
	bool is_retiring;
	int place;           /* which of each member's ranges of memory it has */
	int refusing_member; /* whose registration is bad, or -1 */
	struct part parts[MAX_MEMBERS];
};

enum operation_kind { PUT, GET, FLUSH };

/* It is open until all of its pointers but the members are NULL. */
struct operation {
	enum operation_kind kind;
	struct member *origin, *target;
	void *request;
	struct cell *source, *destination;
	unsigned int payload;
	struct part *signal; /* until it has shown */
	int word;
	uint64_t value;
};

enum member_state { MEMBER_LISTENING, MEMBER_CONNECTING, MEMBER_OPEN, MEMBER_CLOSING, MEMBER_GONE };

struct member {
	enum member_state state;
	int rank, device;
	void *instance, *listener, *group;
	unsigned char handle[HANDLE_BYTES];
	uint32_t abort_flag;
	int error;           /* the first that a call returned */
	bool has_failed;     /* a call has said so */
	bool is_finishing;   /* so no new transfer involves it */
	int registered;      /* windows that it has begun to register */
	struct part *called; /* that its blocking call is about */
	uint64_t called_at;
	int budget, depth, requests;
	bool is_flushing;
	unsigned int pause;
};

struct group {
	struct member members[MAX_MEMBERS];
	int size;
	struct window windows[MAX_WINDOWS];
	int window_count;
	struct operation operations[MAX_OPEN]; /* oldest first */
	int operation_count;
	size_t largest;
	int hot_words;   /* signals go to those below this */
	bool may_fail;   /* or lose what is under way */
	bool is_doomed;  /* every member that stays must come to fail */
	bool is_lied_to; /* so only the bounds of its windows can be checked */
};

extern struct group group;

extern struct nccl_rma_v17 ncclRmaPlugin_v17;
#define RMA ncclRmaPlugin_v17

/* members.c */

/* Begins the run, with every member listening. Each bit of `devices` is one member's. */
void group_begin(uint64_t seed, int size, unsigned int devices);

/* Aborts whatever is open, and ends the run. */
void group_end(void);

/* Lets the network and the clock move. */
void group_tick(void);

/* Until no member is in a blocking call. */
void group_finish_calls(void);

/* Any error is the member's last. Returns whether there was none. */
bool member_accepts(struct member *member, int result);

/* These start a blocking call. member_close is not one that other calls may overlap. */
void member_connect(struct member *member);
void member_register_next(struct member *member);
void member_deregister(struct part *part);
void member_close(struct member *member);

bool member_is_blocked(const struct member *member);
void member_resume(struct member *member);

/* Calls progress and queryLastError. */
void member_poll(struct member *member);

/* memory.c */

void memory_begin(void);
void memory_end(void);

/* Adds one that each member is yet to register. NULL if there is no memory for it now. */
struct window *window_plan(void);

void part_prepare(struct part *part);

/* From now on nothing may touch it. */
void part_release(struct part *part);

/* A source is filled with that payload. NULL if the part has no free cell. */
struct cell *cell_open(struct part *part, enum cell_use use, size_t size, unsigned int payload);
bool cell_holds(const struct cell *cell, unsigned int payload);

/* Accepts a pointer to NULL. */
void cell_close(struct cell **cell);

/* operations.c */

/* Takes one whose cells are open. `flags` are NCCL's. */
void operation_start(struct operation operation, uint32_t flags);

/* The index of an open operation, whose request may be NULL. */
void operation_test(int index);

/* Drops those that have ended, which changes the indices. */
void operations_prune(void);

/* Checks what must have happened by the end of a deregistration, and forgets the part's share. */
void operations_release(const struct part *part, bool must_be_complete);

/* A put or a bare signal that the model does not follow. The target may have let go of the part. */
void operation_start_blindly(struct part *source, const struct part *target, bool has_data);

/* signals.c */

/* Explains each word that has changed by signals, and checks all that they promise. */
void signals_observe(void);

/* A value that no sum of other signals can be taken for. 0 if the word has too many under way. */
uint64_t signal_draw_value(const struct member *origin, const struct part *part, int word);

/* As a kernel would: only if no signal to it is under way. */
void signal_try_reset(struct part *part, int word);

/* conduct.c */

/* Draws how much each member does: about that many operations. */
void conduct_begin(int operations, int windows);

/* One call or so of a member that has not gone. It closes when it has finished, or has failed. */
void conduct_step(struct member *member);

bool group_has_ended(void);

#endif
