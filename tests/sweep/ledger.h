/* What weft holds, as the hooks have seen it. */
#ifndef SWEEP_LEDGER_H
#define SWEEP_LEDGER_H

#include <stdbool.h>

enum holding {
	HELD_BLOCKS,
	HELD_MAPPED_BYTES,
	HELD_INFO_LISTS,
	HELD_TOPOLOGIES,
	HELD_CONTEXTS,
	HELD_PUSHES,
	HELD_CAPTURE_MODES,
	HOLDINGS
};

/* Ignores what is not weft's doing. */
void ledger_add(enum holding what, long amount);

/* The provider has accepted this context, or else answered "try again". */
void ledger_note_fork(void); /* An init maps only the segment, which no child inherits. */
void ledger_note_post(const void *endpoint, const void *context, bool accepted);
void ledger_note_completion(const void *context);
void ledger_forget_posts(const void *endpoint);

bool ledger_knows(const void *context);
bool ledger_was_refused(const void *context);
int ledger_posts_on(const void *endpoint);

/*
 * Every entry that is out of a pool must have an owner. Closing a lane takes all back, so this is
 * the only way to see one that was lost. Requests and rx buffers are checked once no comm is open.
 */
void ledger_check_pools(bool has_comms);

/* The same for a group, and for the lane that it has to itself. */
void ledger_check_group(void *group);

/* Only the list of devices may remain, which lasts for the process. */
void ledger_check_empty(void);

#endif
