/* Which of weft's calls fails in this run. */
#ifndef SWEEP_FAULT_H
#define SWEEP_FAULT_H

#include <stdbool.h>

/* NOBODY is the harness, and a library that weft has called. Their calls never fail. */
enum side { NOBODY, SENDER, RECEIVER, SIDES };

enum fault_kind {
	FAULT_ALLOCATION,
	FAULT_FABRIC,
	FAULT_CUDA,
	FAULT_DESCRIPTOR,
	FAULT_COMPLETION, /* a post is accepted, and completes with an error */
	FAULT_REFUSAL,    /* a post answers "try again" */
	FAULT_KINDS
};

struct fault {
	enum fault_kind kind;
	enum side side;
	int position; /* from 1 */
	bool persists;
};

/* Shared between a run and the sweep that started it. */
struct outcome {
	struct fault plan;
	int points[FAULT_KINDS][SIDES];
	const char *failed_call; /* the first; NULL if the run did not get that far */
	bool gave_error;
};

extern struct outcome *outcome;

/* On whose behalf this thread is running weft's code. */
extern _Thread_local enum side acting;

/* Returns the previous side. */
enum side act_as(enum side side);

/* Evaluates an integer expression as that side. */
#define AS(who, call)                            \
	__extension__({                          \
		enum side before_ = act_as(who); \
		long result_ = (call);           \
		act_as(before_);                 \
		result_;                         \
	})

/* Fault points are counted between these. A persistent fault outlasts the second. */
void faults_begin(void);
void faults_end(void);

/* That side has no fault points. */
void faults_spare(enum side side);

/* Counts a fault point, and tells whether the call must fail. */
bool fault_strikes(enum fault_kind kind, const char *call);

/* For a call that only repeats an earlier point: it fails only under a persistent fault. */
bool fault_lasts(enum fault_kind kind);

#endif
