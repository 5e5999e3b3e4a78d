/* The variables that make NCCL take this copy of weft, and stop if it cannot. */
#ifndef WEFT_CLI_RUN_SELECTION_H
#define WEFT_CLI_RUN_SELECTION_H

#include <stddef.h>

enum { MAX_SELECTION = 6 };

struct variable {
	const char *name;
	const char *value; /* NULL to unset it */
};

struct selection {
	char *directory; /* for the front of LD_LIBRARY_PATH; NULL if the loader needs no help */
	struct variable variables[MAX_SELECTION];
	size_t count;
};

/* Returns 0, or -1 once it has complained. Its texts last until the command ends. */
int selection_make(struct selection *selection);

/* What a variable must hold where it would otherwise hold `value`, for free(); NULL if it is none
 * of them. */
char *selection_value(const struct selection *selection, const char *name, const char *value);

#endif
