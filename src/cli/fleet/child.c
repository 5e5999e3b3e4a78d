#include "cli/fleet/child.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/complain.h"

static int spawn(pid_t *pid, char *const *line, char *const *environment, int output, int errors)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
	    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
	    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO) ||
	    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0))
		exit_without_memory();
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

	int err = posix_spawnp(pid, line[0], &actions, &attributes, line, environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return err;
}

int child_start(struct child *child, char *const *line, char *const *environment)
{
	int pipes[STREAMS][2] = { { -1, -1 }, { -1, -1 } }, err;

	*child = (struct child){ .fds = { -1, -1 } };
	if (pipe2(pipes[STREAM_OUTPUT], O_CLOEXEC) || pipe2(pipes[STREAM_ERRORS], O_CLOEXEC))
		err = errno;
	else
		err = spawn(&child->pid, line, environment, pipes[STREAM_OUTPUT][1],
			    pipes[STREAM_ERRORS][1]);
	for (int stream = 0; stream < STREAMS && pipes[stream][0] >= 0; stream++) {
		close(pipes[stream][1]);
		if (err) {
			close(pipes[stream][0]);
		} else {
			child->fds[stream] = pipes[stream][0];
			fcntl(child->fds[stream], F_SETFL, O_NONBLOCK);
		}
	}
	return err;
}

void child_signal(const struct child *child, int signal)
{
	kill(-child->pid, signal);
}

bool child_was_idle(struct child *child)
{
	uint64_t before = child->cpu_ns;
	struct timespec used;
	clockid_t clock;

	if (!clock_getcpuclockid(child->pid, &clock) && !clock_gettime(clock, &used))
		child->cpu_ns = (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
	return child->cpu_ns - before < MILLISECOND;
}

pid_t child_reap_any(int *status)
{
	siginfo_t ended = { 0 };

	/* Until it is reaped, no other process can get its pid, which is also its group's. */
	if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) || !ended.si_pid)
		return 0;
	kill(-ended.si_pid, SIGKILL);
	waitpid(ended.si_pid, status, 0);
	return ended.si_pid;
}
