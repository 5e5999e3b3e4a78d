#ifndef WEFT_CLI_WHY_DIAGNOSIS_H
#define WEFT_CLI_WHY_DIAGNOSIS_H

#include "cli/why/verdict.h"

enum state {
	STATE_HEALTHY,
	STATE_SLOW,
	STATE_IDLE,    /* nothing happens, and no rank is seen to wait */
	STATE_WAITING, /* some ranks have waited long, and others still work */
	STATE_STALLED,
};

enum { MAX_NOTES = 8 };

struct diagnosis {
	enum state state;
	struct verdict verdict;
	/* What is amiss too, but is not the cause. */
	const char *notes[MAX_NOTES];
	size_t note_count;
	bool has_used_ras;
};

/* It may be repeated once more is known of the ranks' lag. End it with verdict_free. */
struct diagnosis diagnose(struct job *job);

#endif
