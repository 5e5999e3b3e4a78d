/* The command lines by which ssh, kubectl or a launcher of the user's runs weft on a host. */
#ifndef WEFT_CLI_FLEET_LAUNCHER_H
#define WEFT_CLI_FLEET_LAUNCHER_H

#include <stdbool.h>

#include "cli/fleet/options.h"
#include "cli/fleet/words.h"

enum launcher_kind {
	LAUNCHER_NONE, /* the command runs here */
	LAUNCHER_SSH,
	LAUNCHER_SRUN, /* srun.h makes its command lines */
	LAUNCHER_KUBECTL,
	LAUNCHER_COMMAND,
};

struct launcher {
	enum launcher_kind kind;
	struct words given;   /* the program, with the user's options */
	struct words prefix;  /* all that comes before the remote command; {} is the host */
	struct words command; /* the remote command, which a task's arguments follow */
	struct words environment;
	unsigned long gpus_per_node; /* for srun to ask for, unless 0 */
	bool has_remote_shell;       /* a shell parses the remote command */
	bool needs_plain_names;
};

/* Picks the launcher that the options ask for. Returns 0, or -1 once it has complained. */
int launcher_choose(struct launcher *launcher, const struct fleet_options *options);
/* Completes the one that was picked. The timeout is a task's, in seconds. */
void launcher_prepare(struct launcher *launcher, const struct fleet_options *options, int timeout);
void launcher_free(struct launcher *launcher);

/* For messages: "ssh". */
const char *launcher_name(const struct launcher *launcher);

/* Refuses a name that the launcher might not take as text. Returns as launcher_choose() does. */
int launcher_check_host(const struct launcher *launcher, const char *host);

void launcher_command_line(const struct launcher *launcher, const char *host,
			   const char *const *arguments, struct words *line);

#endif
