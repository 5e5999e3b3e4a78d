/* A launcher's process, with all that it starts, and the pipes of its output. */
#ifndef WEFT_CLI_FLEET_CHILD_H
#define WEFT_CLI_FLEET_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum stream { STREAM_OUTPUT, STREAM_ERRORS, STREAMS };

struct child {
	pid_t pid;
	int fds[STREAMS]; /* they never block; -1 once closed */
	uint64_t cpu_ns;
};

/*
 * It gets a session of its own, so that it cannot prompt on the terminal, an empty standard input,
 * and no blocked signal. Returns 0 or an errno.
 */
int child_start(struct child *child, char *const *line, char *const *environment);

/* Reaches all of its process group. The child must not have been reaped. */
void child_signal(const struct child *child, int signal);

/* Whether it has used next to no processor time since the last call. */
bool child_was_idle(struct child *child);

/*
 * Returns the pid of any child that has ended, or 0. What it left in its process group is killed.
 * The status is as from waitpid().
 */
pid_t child_reap_any(int *status);

#endif
