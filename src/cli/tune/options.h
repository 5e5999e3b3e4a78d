/* The command line of weft tune. */
#ifndef WEFT_CLI_TUNE_OPTIONS_H
#define WEFT_CLI_TUNE_OPTIONS_H

#include <stdbool.h>

struct tune_options {
	const char *output, *keep, *instance;
	bool force, report_only, json, wants_help;
	int repeat, timeout;
	double min_gain; /* a share, not a percentage */
	char **saved;
	int saved_count;
	char **command; /* ends with NULL; NULL if there is none */
};

/* Returns 0, or -1 once it has complained. */
int tune_options_parse(struct tune_options *options, int argc, char **argv);
void tune_options_print_help(void);

#endif
