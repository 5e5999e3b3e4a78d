/* Who this process is, for its peers and for the log. */
#ifndef WEFT_BASE_IDENTITY_H
#define WEFT_BASE_IDENTITY_H

#include <stddef.h>
#include <weft/stats.h>

enum { IDENTITY_TEXT = 96 };

struct identity_text {
	char text[IDENTITY_TEXT];
};

/* Reads the launcher's variables. Until then the rank is unknown. */
void identity_read(void);

struct weft_stats_identity identity_of_self(void);

/*
 * "gpu7 (rank 56, process 4711)". The host need not end in a zero. The result lasts to the end of
 * the calling expression.
 */
struct identity_text identity_describe(const struct weft_stats_identity *identity);
struct identity_text identity_describe_self(void);

/* What the launcher's variables say. A text is empty, and a number 0, where they say nothing. */
struct launch_info {
	const char *rank, *job;
	uint32_t ranks;
	char name[128]; /* tells this launch from others, also within one job of the scheduler */
};

void launch_info_read(struct launch_info *launch);

#endif
