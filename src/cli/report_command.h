/* The command line of a subcommand whose only option is --json. */
#ifndef WEFT_CLI_REPORT_COMMAND_H
#define WEFT_CLI_REPORT_COMMAND_H

#include <stdbool.h>

struct report_command {
	const char *name;            /* such as "weft info" */
	const char *description;     /* the lines of --help between the usage and the option */
	int (*report)(bool as_json); /* returns the exit status */
};

int report_command_run(const struct report_command *command, int argc, char **argv);

#endif
