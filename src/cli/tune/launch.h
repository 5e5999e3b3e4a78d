/* Runs the user's command once. */
#ifndef WEFT_CLI_TUNE_LAUNCH_H
#define WEFT_CLI_TUNE_LAUNCH_H

#include <stdbool.h>

struct launch {
	char **command;
	const char *title;      /* for the first line of the output */
	const char *tuner_file; /* empty for the default */
	bool logs_choices;
	const char *output; /* a new file, for all that the command prints */
	int timeout;
};

/* The collective of the nccl-tests program in the command, as label_collective gives it. */
int launch_collective(char **command);

/*
 * How the command ended goes into the output's last line. Returns -1, having complained, only if it
 * could not be started or the user has interrupted it.
 */
int launch_run(const struct launch *launch);

#endif
