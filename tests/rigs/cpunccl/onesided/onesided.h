/* Further steps of nccl-check's scripts, which check NCCL's device API and its put and signal
 * calls. */
#ifndef ONESIDED_H
#define ONESIDED_H

#include "../check/check.h"
#include "release.h"

/* A mistake that rank 0 makes on purpose towards rank 1, to show that it would be noticed. */
enum flaw { FLAW_NONE, FLAW_EARLY, FLAW_TWICE, FLAW_SHORT, FLAW_LONG };

enum window_name {
	OUTBOX,  /* the source of this rank's puts */
	INBOX,   /* the target of its peers' puts */
	LIBRARY, /* the source of its peers' gets */
	LANDING, /* the target of its own gets */
	WORDS,   /* VA signals */
	WINDOWS
};

struct job {
	struct rank *rank;
	struct window windows[WINDOWS];
	struct gin *gin;
	uint32_t round;     /* decides the operations and their data */
	bool keeps_putting; /* while it waits for an error */
	enum flaw flaw;
};

/* plan.c: what one rank sends to another in one context and round. Both ends work it out. */

enum word {
	NO_WORD,
	/* Only this flow adds to these, with strong signals, so a value says what has arrived. */
	OWN_INDEXED,
	OWN_VA,
	/* Every rank adds to these, with weak signals; to the second one from every context. */
	SHARED_INDEXED,
	SHARED_VA,
	WORD_KINDS
};

struct transfer {
	enum gin_kind kind;
	enum word word;
	bool counts;
	size_t from, to, bytes; /* in the windows that the kind implies */
	uint64_t amount;
};

struct flow {
	int sender, target, context;
	int length;
	struct transfer *transfers;
};

struct flow plan_flow(const struct job *job, int sender, int target, int context, int contexts,
		      int length);
void plan_add_flaw(const struct job *job, struct flow *flow);
uint64_t scramble(uint64_t seed);
void *allocate(const struct rank *rank, size_t count, size_t bytes);

/* payload.c */

void payload_setup(const struct job *job);
void payload_teardown(void);
/* Starts the next round: fills the sources with its data, and empties the targets. */
void payload_refill(struct job *job);
const char *payload_of(const struct job *job, int owner, enum window_name source);
/* Fails unless every byte of the transfer is in its place. */
void payload_verify(const struct job *job, const struct flow *flow, int position, const char *when);
/* Fails if the target holds any byte that is not one of these flows'. It is empty afterwards. */
void payload_verify_rest(const struct job *job, enum window_name target, const struct flow *flows,
			 int count);

/* One round of each. */
void device_exchange(struct job *job, int length); /* device_exchange.c */
void host_exchange(struct job *job, int length);   /* host_exchange.c */

/* failures.c */
void fail_a_write(struct job *job, bool on_host);
void kill_last_rank(struct job *job, bool on_host, bool is_written_to);
void outlast_last_rank(struct job *job, bool by_exit);
void abort_under_traffic(struct job *job);

#endif
