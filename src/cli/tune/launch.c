#include "cli/tune/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/complain.h"
#include "cli/tune/label.h"
#include "cli/tune/output.h"

enum { VARIABLES = 5 };

/* A launcher needs a while to end its ranks on other hosts. */
#define GRACE (10 * SECOND)

/* Such as "build/all_reduce_perf" or "all_reduce_perf_mpi", but no option, log file or script. */
static int collective_of_program(const char *word)
{
	const char *name = basename(word);

	if (*word == '-' || strchr(word, '=') || strpbrk(name, ". \t") || !strstr(name, "_perf"))
		return UNKNOWN_COLLECTIVE;
	/* A word with spaces that is no path is a shell's command. */
	if (strchr(word, ' ') && access(word, X_OK))
		return UNKNOWN_COLLECTIVE;
	return label_collective(name);
}

/* The last such word counts, in each of the parts that mpirun lets ":" separate. */
static bool is_program(char **word)
{
	if (collective_of_program(*word) == UNKNOWN_COLLECTIVE)
		return false;
	while (*++word && strcmp(*word, ":") != 0)
		if (collective_of_program(*word) != UNKNOWN_COLLECTIVE)
			return false;
	return true;
}

int launch_collective(char **command)
{
	for (; *command; command++)
		if (is_program(command))
			return collective_of_program(*command);
	return UNKNOWN_COLLECTIVE;
}

/* Sets them here, for launchers that pass their environment on. An empty one counts as unset. */
static void set_variables(const struct launch *launch, char *assignments[VARIABLES])
{
	const char *variables[VARIABLES][2] = {
		{ "WEFT_TUNER", "1" },
		{ "WEFT_TUNER_FILE", launch->tuner_file },
		{ "NCCL_DEBUG", "INFO" },
		{ "NCCL_DEBUG_SUBSYS", launch->logs_choices ? "INIT,ENV,TUNING" : "INIT,ENV" },
		{ "NCCL_DEBUG_FILE", "" },
	};

	for (size_t i = 0; i < VARIABLES; i++)
		if (setenv(variables[i][0], variables[i][1], true) ||
		    asprintf(&assignments[i], "%s=%s", variables[i][0], variables[i][1]) < 0)
			exit_without_memory();
}

/* mpirun passes on only the variables that it is told of. `env` before the program suits any. */
static char **with_variables(char **command, char *assignments[VARIABLES])
{
	static char env[] = "env";
	size_t length = 1, count = 0;

	while (command[length])
		length++;

	char **words = must(calloc(length * (VARIABLES + 2) + 1, sizeof(char *)));

	do {
		if (is_program(command)) {
			words[count++] = env;
			for (size_t i = 0; i < VARIABLES; i++)
				words[count++] = assignments[i];
		}
		words[count++] = *command;
	} while (*++command);
	return words;
}

/* In a process group of its own, so that all that it starts here can be ended with it. */
static int spawn(const struct launch *launch, int fd, const sigset_t *mask, pid_t *pid)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	char *assignments[VARIABLES];

	set_variables(launch, assignments);

	char **words = with_variables(launch->command, assignments);

	if (posix_spawn_file_actions_init(&files) ||
	    posix_spawn_file_actions_adddup2(&files, fd, STDOUT_FILENO) ||
	    posix_spawn_file_actions_adddup2(&files, fd, STDERR_FILENO) ||
	    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
	    posix_spawnattr_init(&attributes))
		exit_without_memory();
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, mask);

	int error = posix_spawnp(pid, words[0], &files, &attributes, words, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	for (size_t i = 0; i < VARIABLES; i++)
		free(assignments[i]);
	free(words);
	return error ? fail("cannot run %s: %s", launch->command[0], strerror(error)) : 0;
}

/* Those that end the wait. One that is ignored, as under nohup, stays so. */
static void watched_signals(sigset_t *signals)
{
	static const int interruptions[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action;

	sigemptyset(signals);
	sigaddset(signals, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < LENGTH(interruptions); i++)
		if (!sigaction(interruptions[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(signals, interruptions[i]);
}

enum outcome { ENDED, TIMED_OUT, INTERRUPTED };

/* The process is not reaped, so its number still names its group. */
static enum outcome wait_for(pid_t pid, const sigset_t *signals, uint64_t deadline)
{
	for (uint64_t now; (now = clock_ns()) < deadline;) {
		struct timespec left = clock_timespec(deadline - now);
		siginfo_t child = { 0 };

		if (waitid(P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT) || child.si_pid)
			return ENDED;

		int caught = sigtimedwait(signals, NULL, &left);

		if (caught > 0 && caught != SIGCHLD)
			return INTERRUPTED;
	}
	return TIMED_OUT;
}

static int supervise(const struct launch *launch, int fd, pid_t pid, const sigset_t *signals)
{
	enum outcome outcome = wait_for(pid, signals, clock_ns() + launch->timeout * SECOND);
	int status = 0;

	if (outcome != ENDED) {
		uint64_t deadline = clock_ns() + GRACE;

		kill(-pid, SIGTERM);
		/* A second signal must not hurry this: a launcher that is killed leaves its ranks.
		 */
		while (wait_for(pid, signals, deadline) == INTERRUPTED)
			outcome = INTERRUPTED;
	}
	kill(-pid, SIGKILL);
	waitpid(pid, &status, 0);
	if (outcome == INTERRUPTED) {
		/* Kept, it would read like a failure of the method. */
		unlink(launch->output);
		return fail("interrupted");
	}
	if (outcome == TIMED_OUT)
		dprintf(fd, "\n" OWN_LINE OWN_HANG "it was ended after %d s\n", launch->timeout);
	else if (WIFSIGNALED(status))
		dprintf(fd, "\n" OWN_LINE OWN_FAILURE "the command got signal %d\n",
			WTERMSIG(status));
	else if (WEXITSTATUS(status))
		dprintf(fd, "\n" OWN_LINE OWN_FAILURE "the command exited with status %d\n",
			WEXITSTATUS(status));
	return 0;
}

int launch_run(const struct launch *launch)
{
	int fd = open(launch->output, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC,
		      DEFFILEMODE);
	sigset_t signals, before;
	pid_t pid;

	if (fd < 0)
		return fail("cannot write %s: %m", launch->output);
	watched_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, &before);

	int result = dprintf(fd, OWN_LINE "%s\n", launch->title) < 0
			     ? fail("cannot write %s: %m", launch->output)
			     : spawn(launch, fd, &before, &pid);

	if (result)
		unlink(launch->output);
	else
		result = supervise(launch, fd, pid, &signals);
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(fd);
	return result;
}
