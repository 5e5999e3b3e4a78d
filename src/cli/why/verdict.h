/* What holds one job up, and how that is known. */
#ifndef WEFT_CLI_WHY_VERDICT_H
#define WEFT_CLI_WHY_VERDICT_H

#include "cli/why/job.h"

enum cause {
	CAUSE_NONE,
	CAUSE_STOPPED,
	CAUSE_DEAD_RANK,
	CAUSE_DEAD_HOST,
	CAUSE_DEAD_NIC,
	CAUSE_DEAD_PATH,
	CAUSE_DIFFERENT_COLLECTIVES,
	CAUSE_DIFFERENT_SETTINGS,
	CAUSE_NOT_ENTERED,
	CAUSE_UNSEEN,
	CAUSE_UNCLEAR,
	CAUSE_SLOW_NIC,
	CAUSE_SLOW_PATH,
	CAUSE_STRAGGLER,
};

/* A rank or a NIC. A number is -1, and a text empty, where it is unknown or does not apply. */
struct suspect {
	int rank, pid;
	const char *host, *nic;
	const char *reason; /* completes "rank 5 on gpu3 ..." */
};

enum { MAX_EVIDENCE = 8 };

struct verdict {
	enum cause cause;
	const char *doubt;        /* why the suspects may be innocent; NULL if they are to blame */
	struct suspect *suspects; /* the likeliest first */
	size_t suspect_count;
	const char *evidence[MAX_EVIDENCE];
	size_t evidence_count;
};

struct suspect suspect_of_rank(const struct rank *rank, const char *reason);
/* The peer as the condition's rank knows it. */
struct suspect suspect_of_peer(const struct job *job, const struct condition *condition,
			       const char *reason);
/* "rank 5 on gpu3 (process 815)" */
const char *suspect_name(const struct suspect *suspect);
const char *rank_name(const struct rank *rank);

/* The first cause stands. */
void verdict_blame(struct verdict *verdict, enum cause cause, struct suspect suspect);
/* The first doubt stands. */
void verdict_doubt(struct verdict *verdict, const char *doubt);
/* Repeats, and what is past the limit, are dropped. */
void verdict_add_evidence(struct verdict *verdict, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* As evidence: "rank 4 on gpu2 has waited 70 s for a message from rank 5 on gpu3". */
void verdict_add_condition(struct verdict *verdict, const struct job *job, const struct rank *rank,
			   const struct condition *condition);

void verdict_free(struct verdict *verdict);

#endif
